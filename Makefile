VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= localhost/installer:$(VERSION)
GOLANGCI_LINT ?= golangci-lint

# Every target uses the same flags, so that the dependencies are compiled once.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

.PHONY: build image test lint demo help

build: ## build bin/installer, a static binary
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/installer ./cmd/installer

image: ## build dist/installer-image.tar, a container image named IMAGE; needs no Docker
	GOOS=linux go build -ldflags '-s -w -X main.version=$(VERSION)' -o dist/image/installer ./cmd/installer
	GOOS= GOARCH= go run ./internal/image/mkimage dist/image/installer '$(IMAGE)' dist/installer-image.tar

test: ## run every test; those in the lab need root or sudo
	@lab/run-tests

lint: ## run go vet, golangci-lint and shellcheck
	go vet -tags lab ./...
	$(GOLANGCI_LINT) run ./...
	shellcheck --external-sources --check-sourced lab/lab lab/as-root lab/build lab/demo lab/run-tests .ci/run

demo: ## join three hosts to a real cluster on this machine, then clean up; needs root or sudo
	@lab/demo

help: ## list these targets
	@awk -F ': ## ' '/^[a-z]+:/ {printf "make %-6s %s\n", $$1, $$2}' Makefile
