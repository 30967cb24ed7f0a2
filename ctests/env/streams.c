/* The current stream belongs to one thread and one device. */
#include "fixtures.h"

static int streams[3];

static void *sees_no_stream_and_sets_its_own(void *unused) {
  CHECK(TVMFFIEnvGetStream(kDLCUDA, 0) == NULL);
  CHECK_OK(TVMFFIEnvSetStream(kDLCUDA, 0, &streams[2], NULL));
  CHECK_OK(TVMFFIEnvSetStream(kDLCUDA, 200, &streams[2], NULL));
  return unused;
}

int main(void) {
  TVMFFIStreamHandle previous = streams;
  CHECK_OK(TVMFFIEnvSetStream(kDLCUDA, 0, &streams[0], &previous));
  CHECK(previous == NULL);
  CHECK_OK(TVMFFIEnvSetStream(kDLCUDA, 0, &streams[1], &previous));
  CHECK(previous == &streams[0]);
  run_threads(2, sees_no_stream_and_sets_its_own);
  CHECK(TVMFFIEnvGetStream(kDLCUDA, 0) == &streams[1]);
  CHECK(!TVMFFIEnvGetStream(kDLCUDA, 1) && !TVMFFIEnvGetStream(kDLROCM, 0));

  for (int pass = 0; pass < 2; ++pass) {
    for (int32_t type = kDLCPU; type <= kDLAscend; ++type) {
      for (int32_t id = 0; id < 70; ++id) {
        void *stream = (void *)(intptr_t)(type * 1000 + id);
        if (pass == 0) CHECK_OK(TVMFFIEnvSetStream(type, id, stream, NULL));
        CHECK(TVMFFIEnvGetStream(type, id) == stream);
      }
    }
  }

  const int32_t invalid[] = {-1, INT32_MAX, INT32_MIN};
  for (int i = 0; i < COUNT(invalid); ++i) {
    char number[16];
    snprintf(number, sizeof number, "%d", invalid[i]);
    CHECK_FAILS(TVMFFIEnvSetStream(kDLCUDA, invalid[i], streams, &previous), "ValueError", number);
    CHECK_FAILS(TVMFFIEnvSetStream(invalid[i], 0, streams, &previous), "ValueError", number);
    CHECK(!TVMFFIEnvGetStream(kDLCUDA, invalid[i]) && !TVMFFIEnvGetStream(invalid[i], 0));
  }
  CHECK(previous == &streams[0]);
  return 0;
}
