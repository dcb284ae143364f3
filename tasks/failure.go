package tasks

// Failure is an error as the report shows it. Any other error from a task has the code "task-failed".
type Failure struct {
	// Code is one of the documented failure codes, for programs to act on.
	Code string
	// Message is the cause.
	Message string
	// Hint is the next step for the user.
	Hint string
	// Evidence holds what was observed, by name.
	Evidence map[string]string
	// Err is the underlying error, if there is one.
	Err error
}

// Error returns the message.
func (f *Failure) Error() string { return f.Message }

// Unwrap returns the underlying error.
func (f *Failure) Unwrap() error { return f.Err }
