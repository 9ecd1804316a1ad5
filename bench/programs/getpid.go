// SPDX-License-Identifier: MIT

// Calls getpid ten million times.
package main

import "syscall"

func main() {
	for i := 0; i < 10000000; i++ {
		syscall.Getpid()
	}
}
