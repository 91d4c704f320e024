// The one program of the real nodes' one image. With no argument it is the pause container.
// With one it is a web server that has no preStop hook and shuts down by the book.
package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	stopped, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	server := http.Server{Addr: ":8080"}
	if len(os.Args) > 1 {
		name, _ := os.Hostname()
		http.HandleFunc("/", func(reply http.ResponseWriter, _ *http.Request) { fmt.Fprint(reply, name) })
		go server.ListenAndServe()
	}
	<-stopped.Done()
	server.Shutdown(context.Background())
}
