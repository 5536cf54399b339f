// A service with Go's own profiling routes. It works only when /work asks it to.
package main

import (
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"sync"
	"time"
)

var sink []byte

//go:noinline
func allocate() {
	for i := 0; i < 1000; i++ {
		sink = make([]byte, 4096)
	}
}

// The name of an instance spells out its type, which may have semicolons and brackets.
//
//go:noinline
func spin[T any](T) {
	for start := time.Now(); time.Since(start) < 100*time.Millisecond; {
	}
}

//go:noinline
func contend() {
	var mutex sync.Mutex
	mutex.Lock()
	go func() {
		time.Sleep(20 * time.Millisecond)
		mutex.Unlock()
	}()
	mutex.Lock()
}

func work(http.ResponseWriter, *http.Request) {
	allocate()
	spin(struct {
		count int
		stack []uintptr
	}{})
	contend()
	runtime.GC() // The heap profile is as of the last collection.
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	runtime.GC()
	http.HandleFunc("/work", work)
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
