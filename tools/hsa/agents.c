/* The machine that HIP finds: a CPU and two GPUs, described as an MI300X is. */
#include <stdio.h>
#include <string.h>

#include "stand_in.h"

static const char ISA[] = "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-";

hsa_status_t hsa_init(void) { return OK; }
hsa_status_t hsa_shut_down(void) { return OK; }

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *out) {
  if (attribute == HSA_SYSTEM_INFO_TIMESTAMP) ANSWER(uint64_t, nanoseconds());
  if (attribute == HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) ANSWER(uint64_t, BILLION);
  /* The rest ask after features, such as shared virtual memory, of which there are none. */
  ANSWER(bool, false);
}

hsa_status_t hsa_system_extension_supported(uint16_t, uint16_t, uint16_t, bool *out) {
  ANSWER(bool, false);
}

hsa_status_t hsa_agent_extension_supported(uint16_t, hsa_agent_t, uint16_t, uint16_t, bool *out) {
  ANSWER(bool, false);
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t, uint16_t, size_t bytes, void *out) {
  memset(out, 0, bytes);
  return OK;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
  hsa_status_t status = OK;
  for (uint64_t agent = CPU; agent < AGENT_END && !status; agent++) {
    status = visit((hsa_agent_t){agent}, data);
  }
  return status;
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t, hsa_status_t (*visit)(hsa_isa_t, void *),
                                    void *data) {
  return visit((hsa_isa_t){(uintptr_t)ISA}, data);
}

static hsa_status_t answer_bytes(void *out, const void *bytes, size_t count) {
  memcpy(out, bytes, count);
  return OK;
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t, hsa_isa_info_t attribute, void *out) {
  if (attribute == HSA_ISA_INFO_NAME_LENGTH) ANSWER(uint32_t, strlen(ISA));
  if (attribute == HSA_ISA_INFO_NAME) return answer_bytes(out, ISA, strlen(ISA));
  fatal("ISA attribute %d is unknown", attribute);
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *out) {
  static const char zeros[128];
  switch ((int)attribute) {
    case HSA_AGENT_INFO_DEVICE:
      ANSWER(hsa_device_type_t, agent.handle == CPU ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU);
    case HSA_AGENT_INFO_NAME:
      strcpy(out, "gfx942");
      return OK;
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
      sprintf(out, "Stand-in GPU %d", (int)agent.handle - FIRST_GPU);
      return OK;
    case HSA_AMD_AGENT_INFO_UUID:
      sprintf(out, "GPU-%016x", (int)agent.handle);
      return OK;
    case HSA_AMD_AGENT_INFO_BDFID:
      ANSWER(uint32_t, agent.handle << 8);
    case HSA_AGENT_INFO_PROFILE:
      ANSWER(hsa_profile_t, HSA_PROFILE_BASE);
    case HSA_AGENT_INFO_VERSION_MAJOR:
    case HSA_AGENT_INFO_VERSION_MINOR:
      ANSWER(uint16_t, 1);

    case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
    case HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT:
      ANSWER(uint32_t, 304);
    case HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU:
      ANSWER(uint32_t, 4);
    case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU:
      ANSWER(uint32_t, 32);
    case HSA_AGENT_INFO_WAVEFRONT_SIZE:
      ANSWER(uint32_t, 64);
    case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE:
      ANSWER(uint32_t, 1024);
    case HSA_AGENT_INFO_WORKGROUP_MAX_DIM:
      return answer_bytes(out, (uint16_t[]){1024, 1024, 1024}, 3 * sizeof(uint16_t));
    case HSA_AGENT_INFO_QUEUE_MAX_SIZE:
      ANSWER(uint32_t, 16384);
    case HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES:
      ANSWER(bool, false);
    case HSA_AMD_AGENT_INFO_NUM_SDMA_ENG:
      ANSWER(uint32_t, COPY_ENGINES);
    case HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY:
      ANSWER(uint32_t, 2100);
    case HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY:
      ANSWER(uint64_t, 100000000);

    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL:
      ANSWER(uint64_t, memory_available(agent.handle));
    case HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY:
      ANSWER(uint32_t, 1300);
    case HSA_AMD_AGENT_INFO_MEMORY_WIDTH:
      ANSWER(uint32_t, 8192);
    case HSA_AMD_AGENT_INFO_CACHELINE_SIZE:
      ANSWER(uint32_t, 64);
    case HSA_AGENT_INFO_CACHE_SIZE:
      return answer_bytes(out, (uint32_t[]){32 << 10, 4 << 20, 0, 0}, 4 * sizeof(uint32_t));

    case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS:
      ANSWER(bool, false);
    case HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES:
      ANSWER(uint64_t, 0);
    case HSA_AMD_AGENT_INFO_HDP_FLUSH:
      return answer_bytes(out, zeros, sizeof(hsa_amd_hdp_flush_t));
    case HSA_AGENT_INFO_EXTENSIONS:
      return answer_bytes(out, zeros, sizeof zeros);
    default: /* revisions and other identifiers */
      ANSWER(uint32_t, 0);
  }
}

hsa_status_t hsa_amd_coherency_set_type(hsa_agent_t, hsa_amd_coherency_type_t) { return OK; }

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t, void *) {
  return OK;
}
