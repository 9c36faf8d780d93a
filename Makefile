# make                the libraries, headers and package files, laid out under build/PROFILE/tree
# make example        builds and runs examples/factor.c
# make test           installs what the tests need, and runs them; `make test-long` runs the slow ones
# make check          lints the Rust code and runs the unit tests
# make bench          times Gabbro and its peers
# make install        also `make uninstall`; both take PREFIX and DESTDIR
# make dist           a tarball, a .deb where dpkg-deb exists and a wheel where pip does, under build/dist

PREFIX ?= /usr/local
# Cargo features: ilp64, openblas.
FEATURES ?=
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
export PREFIX DESTDIR CARGO_TARGET_DIR

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
BUILD := build/$(PROFILE)
TREE := $(BUILD)/tree
ARCHIVE := $(CARGO_TARGET_DIR)/$(patsubst dev,debug,$(PROFILE))/libgabbro.a

.PHONY: all example bench install uninstall dist clean FORCE
.DELETE_ON_ERROR:

all: $(BUILD)/tree.done

# Changes only when the features do, so that `make && sudo make install` needs no cargo as root.
$(BUILD)/features: FORCE
	@mkdir -p $(@D)
	@echo '$(FEATURES)' | cmp -s - $@ || echo '$(FEATURES)' > $@

# The crate is compiled once, and linked four times with different export lists.
$(BUILD)/tree.done: $(BUILD)/features Makefile Cargo.toml Cargo.lock scripts/assemble*.sh scripts/find-dependencies \
		$(shell find crates src include link pkgconfig cmake julia -type f) $(wildcard README.md docs/*)
	$(CARGO) build --locked --profile $(PROFILE) --features '$(FEATURES)'
	CC='$(CC)' LDFLAGS='$(LDFLAGS)' scripts/assemble.sh '$(ARCHIVE)' $(TREE) $(VERSION) '$(FEATURES)'
	@touch $@

example: all
	$(CC) -O2 -Wall -Wextra examples/factor.c -o $(BUILD)/factor -I$(TREE)/include/gabbro \
		-L$(TREE)/lib -lgabbro -lm -Wl,-rpath,'$$ORIGIN/tree/lib'
	GABBRO_LOG=2 $(BUILD)/factor 2>&1

bench: all
	benches/run --lib $(TREE)/lib/libgabbro.so

install: all
	@scripts/install.sh $(TREE)

uninstall:
	@scripts/install.sh --remove

dist: all
	scripts/dist.sh $(TREE) $(VERSION) build/dist
	scripts/wheel.sh $(TREE) build/dist

clean:
	rm -rf build
	$(CARGO) clean

include ctest/tests.mk
