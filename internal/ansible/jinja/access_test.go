package jinja

import "testing"

func TestIndexingWrapsOneItem(t *testing.T) {
	inner := []any{1}
	outer := wrap([]any{"a", inner, "c"}).(*list)
	second, _ := item(outer, -2)
	if !outer.foreign || len(outer.taken) != 1 {
		t.Error("indexing copied the list")
	}
	// A template may change the item, and must find it changed however it comes back to it.
	if again, _ := item(outer, 1); again != second || outer.all()[1] != second {
		t.Error("the item was wrapped twice")
	}
}
