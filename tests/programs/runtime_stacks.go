// Keeps Go's runtime changing stacks: it allocates, reads the clock, and grows goroutines.
package main

import (
	"syscall"
	"time"
)

var kept [][]byte

//go:noinline
func grow(depth int) int {
	var filler [64]int
	filler[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + filler[7]
}

//go:noinline
func allocate() {
	for i := 0; i < 300; i++ {
		kept = append(kept, make([]byte, 3000))
	}
	if len(kept) > 5000 {
		kept = nil
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		time.Now()
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	done := make(chan int)
	for cpuTime() < 600*time.Millisecond {
		allocate()
		readClock()
		go func() { done <- grow(50) }()
		<-done
	}
}
