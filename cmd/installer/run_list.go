package main

import (
	"context"

	"github.com/installer/installer/internal/action/recap"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/inventory"
	"github.com/installer/installer/runner"
)

// list is --list-hosts, --list-tasks and --list-tags.
func (r *playbookRun) list(ctx context.Context, book *runner.Playbook, inv *inventory.Inventory) error {
	listing, tags := recap.Listing{Tasks: r.listTasks, Tags: r.listTags}, r.tags
	if r.listTags && len(tags) == 0 {
		tags = []string{"all", "never"} // a tag is of most interest if nothing else runs its task
	}
	if r.listHosts {
		options, err := r.options(ctx, inv)
		if err != nil {
			return err
		}
		if listing.Hosts, err = runner.PlayHosts(ctx, book, options); err != nil {
			return failure.From(err, failure.InventoryInvalid)
		}
	}
	(&recap.Printer{Out: r.textStream()}).Outline(r.path, book.Outline(tags, r.skipTags), listing)
	return nil
}
