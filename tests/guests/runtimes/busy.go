// Preempts with SIGURG, turns SIGSEGV into a panic, and makes calls on small stacks.
package main

import (
	"runtime"
	"syscall"
)

func faults() (caught bool) {
	defer func() { caught = recover() != nil }()
	var nowhere *int
	return *nowhere == 0
}

func main() {
	go func() {
		for {
		}
	}()
	found := make(chan int)
	for worker := 0; worker < 8; worker++ {
		go func() {
			count := 0
			for i := 0; i < 25; i++ {
				var facts syscall.Stat_t
				if syscall.Stat(".", &facts) == nil {
					count++
				}
			}
			runtime.GC()
			found <- count
		}()
	}
	total := 0
	for worker := 0; worker < 8; worker++ {
		total += <-found
	}
	println(total, faults())
}
