// Threads and child processes.
#pragma once

#include "check.h"

#include <fstream>
#include <functional>
#include <pthread.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

inline void run_in_threads(int count, const std::function<void(int)> &task) {
  std::vector<std::thread> threads;
  for (int t = 0; t < count; t++)
    threads.emplace_back(task, t);
  for (auto &thread : threads)
    thread.join();
}

inline void run_in_child_process(const std::function<void()> &task) {
  pid_t child = fork();
  if (child == 0) {
    alarm(120);
    task();
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

inline int count_threads() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "Threads:") {
  }
  int count = 0;
  return status >> count, count;
}

inline void run_on_small_stack(void (*task)()) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  // The minimum on AArch64 is 128 KiB.
  CHECK(pthread_attr_setstacksize(&attributes, std::max<size_t>(64 << 10, PTHREAD_STACK_MIN)) == 0);
  auto start = [](void *task) -> void * { return ((void (*)())task)(), nullptr; };
  CHECK(pthread_create(&thread, &attributes, start, (void *)task) == 0);
  CHECK(pthread_join(thread, nullptr) == 0);
}
