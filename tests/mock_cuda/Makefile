# Mocks of the CUDA libraries. `make OUT=dir` builds dir/libcuda.so, dir/libcublas.so.13
# and dir/nvrtc/libnvrtc.so.13; a program uses those whose directories are on LD_LIBRARY_PATH.

OUT ?= ../../build/mock_cuda
KERNELS = ../../src/backend/cuda/cu
# The kernels' threads switch stacks with longjmp, which fortified builds forbid.
FLAGS = -std=c++17 -O1 -fno-semantic-interposition -Wall -Wextra -Werror -Wno-unknown-pragmas -U_FORTIFY_SOURCE -fPIC -shared -pthread

all: $(OUT)/libcuda.so $(OUT)/libcublas.so.13 $(OUT)/nvrtc/libnvrtc.so.13

$(OUT)/libcuda.so: $(wildcard driver*.cpp) mock.h fibers.h intrinsics.h half.h $(wildcard $(KERNELS)/*)
	mkdir -p $(@D)
	$(CXX) $(FLAGS) -I$(KERNELS) -Wl,-soname,libcuda.so.1 -o $@ $(filter %.cpp,$^)
	ln -sf libcuda.so $@.1

$(OUT)/libcublas.so.13: $(wildcard cublas*.cpp) mock.h cublas.h half.h $(OUT)/libcuda.so
	$(CXX) $(FLAGS) -o $@ $(filter %.cpp,$^) -L$(OUT) -lcuda '-Wl,-rpath,$$ORIGIN'
	@# An empty file hides any real one of the older version.
	touch $(OUT)/libcublas.so.12

$(OUT)/nvrtc/libnvrtc.so.13: nvrtc.cpp mock.h
	mkdir -p $(@D)
	$(CXX) $(FLAGS) -o $@ $<
