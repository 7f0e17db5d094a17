// Package tarry is the Go client of the Tarry wait server, and the types that
// travel over its HTTP API. It needs only the standard library.
package tarry
