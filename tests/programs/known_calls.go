// The call chain of known_calls.c. In Go, "main.cold" is a function and not a piece of one.
package main

import "time"

var result uint64

func innerInline(rounds uint64) uint64 {
	value := result
	for i := uint64(0); i < rounds; i++ {
		value = ^value/(rounds|1) ^ i
	}
	return value
}

//go:noinline
func leaf(rounds uint64) {
	result = innerInline(rounds)
}

//go:noinline
func cold() {
	leaf(200000)
}

func outerInline() {
	cold()
}

//go:noinline
func outer(duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; {
		outerInline()
	}
}

func main() {
	outer(300 * time.Millisecond)
}
