# The test targets. To add a test, add it to a CMakeLists.txt under ctest/ or to tests/suite;
# to add a kind of check, add a target to TEST_STEPS. Python packages go in requirements.txt.

# Debian packages.
TEST_PACKAGES += cmake g++ gfortran pkg-config valgrind python3-venv
TEST_PACKAGES += libblas3 liblapack3 liblapack64-3 liblapack-test libopenblas-dev liblapacke-dev
TEST_PACKAGES += scalapack-mpi-test openmpi-bin mpich
TEST_PACKAGES += libopenblas0-openmp libomp5
LONG_TEST_PACKAGES += git octave r-base-core

TEST_STEPS += lint test-rust test-c
LONG_TEST_STEPS += lint-peers test-features test-rust-long test-c-long

VENV := $(CURDIR)/build/venv
JOBS ?= $(shell nproc)
# Options for ctest, such as `-R lapack -LE long`.
CTEST ?= -LE long

.PHONY: check test test-long test-needs $(TEST_STEPS) $(LONG_TEST_STEPS)

# Compiling the library leaves a core idle for minutes, which the linters use.
test: test-needs
	$(MAKE) -j1 lint & $(MAKE) -j1 all; built=$$?; wait $$! && exit $$built
	$(MAKE) -j1 $(filter-out lint,$(TEST_STEPS))

# A developer's loop: it checks all Rust code, and runs the unit tests.
check:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --profile tool --workspace --all-targets -- -D warnings
	$(CARGO) xtask check
	$(CARGO) test --locked --profile $(PROFILE) --lib --package gabbro --package gabbro-core

test-long:
	@scripts/need.sh $(LONG_TEST_PACKAGES)
	$(MAKE) -j1 $(LONG_TEST_STEPS)

# Each step also works alone on a bare machine.
$(TEST_STEPS) $(LONG_TEST_STEPS): test-needs

test-needs:
	@scripts/need.sh $(TEST_PACKAGES)
	@$(CARGO) clippy --version > /dev/null 2>&1 || rustup component add clippy
	@$(CARGO) fmt --version > /dev/null 2>&1 || rustup component add rustfmt
	@cmp -s ctest/requirements.txt '$(VENV)/requirements.txt' || { \
		echo 'Installing the Python packages of ctest/requirements.txt in build/venv' && \
		python3 -m venv '$(VENV)' && \
		'$(VENV)/bin/pip' install --quiet --disable-pip-version-check -r ctest/requirements.txt && \
		cp ctest/requirements.txt '$(VENV)'; }

lint:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --profile tool --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --profile tool --workspace --all-targets --all-features -- -D warnings
	$(CARGO) xtask check
	'$(VENV)/bin/ruff' check --no-cache .
	'$(VENV)/bin/ruff' format --no-cache --check .
	cd benches && '$(VENV)/bin/mypy' --cache-dir ../build/mypy harness
	'$(VENV)/bin/mypy' --cache-dir build/mypy-python
	cd benches && $(CARGO) fmt --all --check
	cd benches && $(CARGO) clippy --locked --target-dir ../build/clippy -- -D warnings

# Checking faer takes over a minute.
lint-peers:
	cd benches && $(CARGO) clippy --locked --workspace --target-dir ../build/clippy -- -D warnings

# The empty file hides the machine's driver, which may be too old for this NVRTC.
WITH_NVRTC = mkdir -p build/no-driver && touch build/no-driver/libcuda.so.1 && \
	LD_LIBRARY_PATH="$(CURDIR)/build/no-driver:$$(echo '$(VENV)'/lib/*/site-packages/nvidia/cu13/lib)" \
	$(CARGO) test --locked --profile $(PROFILE) --test suite -- --ignored
# Cargo succeeds when a filter matches no test.
REQUIRE_PASSED_TESTS = awk '{ print } /^test result: ok\. [1-9]/ { passed = 1 } END { exit !passed }'

# In the profile that is installed, so that the kernels are compiled once.
test-rust:
	$(CARGO) test --locked --profile $(PROFILE) --package gabbro --package gabbro-core
	$(WITH_NVRTC) gpu::cuda_compiler::each | $(REQUIRE_PASSED_TESTS)

# The tests that need a GPU are run by scripts/gpu-check.
test-rust-long:
	$(CARGO) test --locked --profile $(PROFILE) -- --ignored --skip gpu::cuda \
		$(if $(MATRIX_DIRECTORY),,--skip matrix_market)
	$(WITH_NVRTC) gpu::cuda_compiler::nvrtc_compiles_all --nocapture | $(REQUIRE_PASSED_TESTS)

# Installs under build/, and tests what a user's build would see there.
test-c:
	$(MAKE) install PREFIX=$(BUILD)/prefix DESTDIR=
	cmake -S ctest -B $(BUILD)/ctest --log-level=WARNING -DVENV='$(VENV)' \
		-DWITH_FEATURES='$(FEATURES)' -DCMAKE_PREFIX_PATH='$(CURDIR)/$(BUILD)/prefix'
	cmake --build $(BUILD)/ctest -j $(JOBS) > /dev/null
	ctest --test-dir $(BUILD)/ctest -j $(JOBS) --output-on-failure --no-tests=error $(CTEST)

test-c-long:
	$(MAKE) test-c CTEST='-L long'

# One more build covers both features, with the tests that they can affect. It takes three minutes,
# so `make test` only lints them.
test-features:
	$(MAKE) test-c PROFILE=features FEATURES=ilp64,openblas CTEST='-LE "long|once"'

# What scripts/gpu-check runs on a machine with a GPU but no cargo.
KIT := build/gpu-kit
KIT_TESTS := gpu/multi_gpu $(addprefix magma/magma_,lu_? blas_? batched_? mixed_?? user_cuda_handles runtime synchronization)
.PHONY: gpu-kit
gpu-kit:
	$(MAKE) test-c CTEST='-R gpu.multi_gpu'
	rm -rf $(KIT) && mkdir -p $(KIT)/tests
	cp -R $(BUILD)/prefix/lib/libgabbro.so.0* $(BUILD)/prefix/lib/gabbro/libmagma.so \
		$(BUILD)/ctest/gpu/huge build/mock_cuda/nvrtc $(KIT)
	cp $(addprefix $(BUILD)/ctest/,$(KIT_TESTS)) $(KIT)/tests
	strip -o $(KIT)/suite \
		"$$($(CARGO) test --locked --profile $(PROFILE) --test suite --no-run 2>&1 | sed -n 's/.*Executable.*(\(.*\))/\1/p')"
