// Recurses deeply enough that Go moves its stack several times.
package main

import "fmt"

//go:noinline
func descend(levels int) int {
	var ballast [64]int
	ballast[levels%64] = 1
	if levels == 1 {
		return 1
	}
	return descend(levels-1) + ballast[levels%64]
}

func main() {
	fmt.Println(descend(2000))
}
