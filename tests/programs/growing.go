// Goroutines recurse deeply enough that Go moves their stacks, and sleep so that they change threads.
// Prints the number of levels, and the median of its own timings of work.
package main

import (
	"fmt"
	"sort"
	"sync"
	"time"
)

//go:noinline
func descend(levels int) int {
	var ballast [64]int
	ballast[levels%64] = 1
	if levels == 1 {
		time.Sleep(20 * time.Millisecond)
		return 1
	}
	return descend(levels-1) + ballast[levels%64]
}

//go:noinline
func work() int {
	return descend(100)
}

func main() {
	var levels, times [20]int
	var group sync.WaitGroup
	for i := range times {
		group.Add(1)
		go func(i int) {
			start := time.Now()
			levels[i] = work()
			times[i] = int(time.Since(start))
			group.Done()
		}(i)
	}
	group.Wait()
	sum := 0
	for _, each := range levels {
		sum += each
	}
	sort.Ints(times[:])
	fmt.Println(sum, times[len(times)/2-1])
}
