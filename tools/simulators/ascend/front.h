/* Huawei's ACL over the simulators' core. sim.h has the controls, which work as for CUDA.
 *
 * TENON_SIM_ASCEND sets options. `version` is a chip of chips.h. The controls take and
 * give the core's statuses, and `fail` takes ACL's too. aclrtCreateContext gives each device's one
 * other context, and `tenon_sim_magic` is the core type of the latest load, or 0 if it named none.
 *
 * Stricter than ACL, on purpose:
 *  - Destroying a stream or a model with work in flight is a violation, as is any call after exit,
 *    except for error text or the chip's name.
 *  - A copy between two devices needs peer access in both directions.
 *  - The 32 bytes with which ACL pads an allocation cannot be touched. */
#ifndef TENON_SIM_ASCEND_FRONT_H
#define TENON_SIM_ASCEND_FRONT_H

#include "acl.h"
#include "chips.h"
#include "core.h"

/* Turns a status of the core's into ACL's, and keeps a message for a failure. */
aclError finish(const char *call, int status);
/* The status of a call that comes after exit or aclFinalize, or 0. */
int refuse_after_shutdown(void);
/* One line of the API: its name, parameters, flags for `enter`, and body. */
#define API(name, parameters, flags, body)        \
  aclError name parameters {                      \
    int status_ = refuse_after_shutdown();        \
    if (!status_) status_ = CALL(flags, body);    \
    return finish(#name, status_);                \
  }

static inline bool lacks_capture(void) {
  return options.version == CHIP_910A || options.version == CHIP_310P;
}

/* Finds a stream, which works only under its own context. */
int stream_in_context(aclrtStream handle, Stream **out);
/* Passes on the status of a call that queued work. If the stream is now over its limit, the call
 * has blocked until there was room. */
int after_queuing(aclrtStream handle, int status);

#endif
