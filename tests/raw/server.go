// SPDX-License-Identifier: MIT

// An HTTP server and its clients, on goroutines with small stacks, while the profiler's signals
// arrive. It prints a digest of what the clients received.
package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime/pprof"
	"sync"
	"syscall"
)

// Makes syscalls at every depth, and so at every distance from the end of the stack.
func descend(depth int) int {
	canary := [4]int{depth, depth, depth, depth}
	syscall.Close(-1)
	syscall.Syscall(syscall.SYS_GETPID, 0, 0, 0)
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + canary[depth%4]
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	check(pprof.StartCPUProfile(io.Discard))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.Path, descend(100), syscall.Getpid() == os.Getpid())
	}))
	var bodies [200][]byte
	var clients sync.WaitGroup
	for i := range bodies {
		clients.Add(1)
		go func(i int) {
			defer clients.Done()
			response, err := http.Get(fmt.Sprint(server.URL, "/", i))
			check(err)
			bodies[i], err = io.ReadAll(response.Body)
			check(err)
		}(i)
	}
	clients.Wait()
	child, err := exec.Command("echo", "child").Output()
	check(err)
	fmt.Printf("%x %s", sha256.Sum256([]byte(fmt.Sprint(bodies))), child)
}
