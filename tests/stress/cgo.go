// SPDX-License-Identifier: MIT

// Goroutines that call C, under the Go runtime's own threads, signals and stacks.
package main

// #include <stdlib.h>
// #include <unistd.h>
// static int work(int n) { void *volatile p = malloc(n); usleep(10); free(p); return n; }
import "C"

import (
	"fmt"
	"os/exec"
	"runtime"
)

func main() {
	sums := make(chan int)
	for worker := 0; worker < 16; worker++ {
		go func() {
			sum := 0
			for i := 0; i < 500; i++ {
				sum += int(C.work(C.int(i)))
				if i%100 == 0 {
					runtime.GC()
				}
			}
			sums <- sum
		}()
	}
	total := 0
	for worker := 0; worker < 16; worker++ {
		total += <-sums
	}
	child, err := exec.Command("echo", "child").Output()
	fmt.Println(total, string(child), err)
}
