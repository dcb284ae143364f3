package jinja

import (
	"errors"
	"fmt"
)

// UndefinedError reports the use of a variable, attribute or item that does not exist.
type UndefinedError struct {
	// Name is the variable that is missing, if the cause is that simple.
	Name string
	// Message replaces the usual "'NAME' is undefined".
	Message string
}

func (e *UndefinedError) Error() string {
	if e.Message != "" {
		return e.Message
	}
	return fmt.Sprintf("'%s' is undefined", e.Name)
}

// Error places a fault in a template file or in a string of several lines.
type Error struct {
	File string // empty for a string
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.File == "" {
		return fmt.Sprintf("line %d of the template: %v", e.Line, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// raised carries an error up the stack, as text/template does. It never leaves the package.
type raised struct{ err error }

func raise(err error) { panic(raised{err}) }

func fail(format string, args ...any) { raise(fmt.Errorf(format, args...)) }

func must[T any](v T, err error) T {
	if err != nil {
		raise(err)
	}
	return v
}

// try returns the error that do raises.
func try(do func()) (err error) {
	defer func() { err = recovered(recover()) }()
	do()
	return nil
}

func recovered(p any) error {
	if p == nil {
		return nil
	}
	r, ok := p.(raised)
	if !ok {
		panic(p)
	}
	return r.err
}

// catch is deferred by every entry point, to return what was raised with its place.
func (r *run) catch(result *error) {
	if err := recovered(recover()); err != nil {
		*result = r.locate(err)
	}
}

func (r *run) locate(err error) error {
	if is[*Error](err) || r.at == nil || r.at.name == "" && !r.at.multiline {
		return err
	}
	return &Error{File: r.at.name, Line: r.line, Err: err}
}

func isUndefinedError(err error) bool {
	var missing *UndefinedError
	return errors.As(err, &missing)
}
