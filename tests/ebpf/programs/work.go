// Spends its time as 6 : 3 : 1 in three functions that have no frame, and ends by itself.
package main

import (
	"fmt"
	"time"
)

var sink uint64

func spin(units int) {
	for i := 0; i < units*2000000; i++ {
		sink = sink*31 + 7
	}
}

//go:noinline
func heavy() { spin(6) }

//go:noinline
func medium() { spin(3) }

//go:noinline
func light() { spin(1) }

//go:noinline
func work() {
	heavy()
	medium()
	light()
}

func main() {
	fmt.Println("running")
	for start := time.Now(); time.Since(start) < 5*time.Minute; {
		work()
	}
}
