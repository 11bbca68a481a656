// A made-up SDK in three releases, chosen by TOY_VERSION. It changes in the
// ways that real ones do.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <toy_version.h>
#include <other.h>

#define TOY_NO_DEVICE ((uint32_t)0xFFFFFFFF)
#define TOY_BANNER "toy"

typedef enum {
  TOY_OK,
  TOY_ERROR_BUSY,
  TOY_STATUS_FORCE_INT = 0x7fffffff
} toy_status_t;

typedef enum { TOY_SIGN_MINUS = -1, TOY_SIGN_PLUS = 1 } toy_sign_t;

enum { TOY_NAMELESS = 7 };

// Release 2 drops PAGE and closes the gap. Release 3 gives COPY's old number to GRAPH.
typedef enum {
  TOY_KIND_NONE,
#if TOY_VERSION < 2
  /** Has no record. */
  TOY_KIND_PAGE,
#endif
  /**
   * Unlike toy_nothing_t, toy_kernel_t is a struct.
   */
  TOY_KIND_KERNEL,
  /** See toy_copy_t. */
  TOY_KIND_COPY,
#if TOY_VERSION >= 3
  /** See toy_kernel_t. */
  TOY_KIND_GRAPH,
#endif
  TOY_KIND_COUNT
} toy_kind_t;

typedef enum { TOY_DOMAIN_NONE, TOY_DOMAIN_API, TOY_DOMAIN_MARKER, TOY_DOMAIN_COUNT } toy_domain_t;

typedef enum {
  TOY_API_NONE,
#if TOY_VERSION < 3
  TOY_API_toyAlloc_v2,
#else
  TOY_API_toyAlloc,
#endif
  TOY_API_COUNT
} toy_api_t;

typedef enum {
  /** Type: size_t */
  TOY_ATTR_BUFFER_COUNT,
  /** Type: toy_sign_t */
  TOY_ATTR_SIGN,
  /** Says nothing. */
  TOY_ATTR_VAGUE,
  /** Says nothing either, and is last but counts no siblings. */
  TOY_ATTR_QUEUE_COUNT
} toy_attr_t;

typedef struct __attribute__((packed)) {
  toy_kind_t kind;
  uint8_t low : 3, high : 5;
  uint64_t start;
  union {
    struct { uint32_t pid, tid; } thread;
    double weight;
  };
  other_uuid_t uuid;
  char tag[3];
  uint32_t reserved0;
#if TOY_VERSION >= 2
  int16_t priority;
#endif
  const char *name;
} toy_kernel_t;

typedef struct {
  size_t size;
  void *data;
#if TOY_VERSION < 3
  uint8_t last;
#endif
} toy_copy_t;
#if TOY_VERSION < 3
#define toy_copy_t_SIZE (offsetof(toy_copy_t, last) + sizeof(((toy_copy_t *)0)->last))
#endif
#define toy_lost_t_SIZE 4

typedef struct toy_queue_s *toy_queue_t;
typedef struct { uint64_t handle; } toy_agent_t;
typedef void (*toy_callback_t)(void);

toy_status_t toy_add(int32_t a, toy_agent_t agent, toy_sign_t type, int64_t *sum);
toy_status_t toy_open(const char *name, toy_queue_t *queue, toy_callback_t, toy_copy_t *copy);
#if TOY_VERSION < 2
toy_status_t toy_flush(toy_queue_t queue);
#else
toy_status_t toy_flush(toy_queue_t queue, uint32_t flags);
#endif
const char *toy_name(void);
void toy_reset(void);

toy_status_t toy_scale(double factor);
toy_status_t toy_submit(toy_copy_t copy);
toy_status_t toy_log(const char *format, ...);
static inline int toy_inline(void) { return 1; }
