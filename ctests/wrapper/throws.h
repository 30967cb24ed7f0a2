// The expression throws a tenon::Error of this kind (nullptr for any) whose message holds `phrase`.
#define CHECK_THROWS(expression, kind, phrase)                  \
  do {                                                          \
    int status = 0;                                             \
    try {                                                       \
      (void)(expression);                                       \
    } catch (const tenon::Error &error) {                       \
      TVMFFIErrorSetRaised(error.handle());                     \
      status = -1;                                              \
    }                                                           \
    check_fails(__FILE__, __LINE__, #expression, status, kind, phrase); \
  } while (0)
