/* The lock, the clock and the threads that the rest share. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "stand_in.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }
void wake_all(void) { pthread_cond_broadcast(&changed); }

void await_change(uint64_t deadline) {
  struct timespec until = {deadline / BILLION, deadline % BILLION};
  pthread_cond_clockwait(&changed, &mutex, CLOCK_MONOTONIC, &until);
}

uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * BILLION + now.tv_nsec;
}

void spawn(void *(*body)(void *), void *argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, argument)) fatal("no thread could be started");
  pthread_detach(thread);
}

void *zeroed(size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory) fatal("out of memory");
  return memory;
}

void fatal(const char *format, ...) {
  va_list list;
  va_start(list, format);
  fputs("HSA stand-in: ", stderr);
  vfprintf(stderr, format, list);
  fputc('\n', stderr);
  abort();
}
