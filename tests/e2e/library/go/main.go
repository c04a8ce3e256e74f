// Does what examples/c-host/host.c does, from goroutines that may run on any thread.
package main

/*
#cgo LDFLAGS: -L${SRCDIR} -lreport -Wl,-rpath,$ORIGIN
#include <stdlib.h>
#include "pyembed.h"

extern int nextVisitor(void *context, char *data, size_t length, pyembed_bytes *reply);
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"unsafe"
)

var visitors int

//export nextVisitor
func nextVisitor(context unsafe.Pointer, data *C.char, length C.size_t, reply *C.pyembed_bytes) C.int {
	visitors++
	text := []byte(strconv.Itoa(visitors))
	return C.pyembed_copy(reply, unsafe.Pointer(&text[0]), C.size_t(len(text)))
}

// The last error belongs to a thread, so the goroutine stays on one until it has read that.
// Since it never unlocks, the thread ends with it, and each step has another.
func onNewThread(step func() C.int) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if step() == C.PYEMBED_OK {
			done <- nil
		} else {
			done <- errors.New(C.GoString(C.pyembed_last_error()))
		}
	}()
	return <-done
}

func must(step func() C.int) {
	if err := onNewThread(step); err != nil {
		panic(err)
	}
}

func greet(name string) {
	function, data := C.CString("report:greet"), C.CBytes([]byte(name))
	defer C.free(unsafe.Pointer(function))
	defer C.free(data)
	var page C.pyembed_bytes
	defer C.pyembed_free(&page)
	err := onNewThread(func() C.int { return C.pyembed_call(function, data, C.size_t(len(name)), &page) })
	if err != nil {
		lines := strings.Split(err.Error(), "\n")
		fmt.Println("Refused:", lines[len(lines)-1])
		return
	}
	fmt.Println(C.GoStringN(page.data, C.int(page.length)))
}

func main() {
	arguments := []*C.char{C.CString("report"), C.CString("--summary")}
	must(func() C.int { return C.pyembed_register(C.CString("next_visitor"), C.pyembed_function(C.nextVisitor), nil) })
	must(func() C.int { return C.pyembed_start(2, &arguments[0], 0) })

	greet("Ada")
	greet("<script>")
	greet("")

	var exitStatus C.int
	must(func() C.int { return C.pyembed_run_app(&exitStatus) })
	fmt.Printf("The app returned %d after %d visitors\n", exitStatus, visitors)
	must(func() C.int { return C.pyembed_shut_down() })
}
