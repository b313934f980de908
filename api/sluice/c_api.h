/* Sluice's C interface, in C99. It loads models and runs them.
 *
 * A function that can fail returns an error, which the caller frees, or else NULL. Handles may be
 * freed in any order, and NULL may be freed. Any number of threads may use a model or a session at
 * once, and may feed the same tensor. */

#ifndef SLUICE_C_API_H
#define SLUICE_C_API_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions only add to this header. */
#define SLUICE_C_API_VERSION 1
int sluice_c_api_version(void); /* The library's. */
const char* sluice_version(void);

typedef struct sluice_error sluice_error;
typedef struct sluice_model sluice_model;
typedef struct sluice_session sluice_session;
typedef struct sluice_tensor sluice_tensor;

/* ---- Errors. Their strings last as long as they do. */

/* Of the first diagnostic, such as "missing-feed". */
const char* sluice_error_code(const sluice_error* error);
const char* sluice_error_text(const sluice_error* error);
/* An array with an object for each diagnostic. */
const char* sluice_error_json(const sluice_error* error);
void sluice_error_free(sluice_error* error);

/* ---- Tensors, which are dense and row-major. */

typedef int32_t sluice_dtype;
enum {
  SLUICE_UNKNOWN = 0,
  SLUICE_BOOL = 1, /* A byte that is 0 or 1. */
  SLUICE_I8 = 2,
  SLUICE_I16 = 3,
  SLUICE_I32 = 4,
  SLUICE_I64 = 5,
  SLUICE_U8 = 6,
  SLUICE_U16 = 7,
  SLUICE_U32 = 8,
  SLUICE_U64 = 9,
  SLUICE_F16 = 10,
  SLUICE_F32 = 11,
  SLUICE_F64 = 12,
  SLUICE_C64 = 13,
  SLUICE_BF16 = 14,
  SLUICE_STRING = 15
};

typedef int32_t sluice_memory;
enum { SLUICE_HOST = 0, SLUICE_GPU = 1 };

/* A tensor over the caller's buffer of `bytes` bytes, which is not copied. Sluice touches the
 * buffer only during a call that is given the tensor. Whatever writes a buffer on a GPU must have
 * ended by then. */
sluice_error* sluice_tensor_wrap(sluice_dtype dtype, int32_t rank, const int64_t* dims, void* data,
                                 size_t bytes, sluice_memory memory, sluice_tensor** tensor);
/* A tensor with copies of `count` strings. Without `lengths`, each ends at its first zero byte. */
sluice_error* sluice_tensor_of_strings(int32_t rank, const int64_t* dims,
                                       const char* const* strings, const size_t* lengths,
                                       size_t count, sluice_tensor** tensor);

/* These give zero for NULL. The pointers last until the tensor is freed, or fetched into again. */
sluice_dtype sluice_tensor_dtype(const sluice_tensor* tensor);
int32_t sluice_tensor_rank(const sluice_tensor* tensor);
const int64_t* sluice_tensor_dims(const sluice_tensor* tensor);
size_t sluice_tensor_size(const sluice_tensor* tensor); /* In elements. */
sluice_memory sluice_tensor_memory(const sluice_tensor* tensor);
/* An address in that memory, or NULL for strings. */
const void* sluice_tensor_data(const sluice_tensor* tensor);
/* The string at a row-major position, which need not end in a zero byte. NULL if there is none. */
const char* sluice_tensor_string(const sluice_tensor* tensor, size_t position, size_t* length);
void sluice_tensor_free(sluice_tensor* tensor);

/* ---- Models. Options are strings such as "signature=predict", in an array that ends in NULL. The
 * array itself may be NULL. */

/* Takes `checkpoint`, `signature`, `tag`, `data` and `seed`. */
sluice_error* sluice_model_load(const char* path, const char* const* options, sluice_model** model);
/* The same from a file's contents, which it does not need afterwards. */
sluice_error* sluice_model_load_bytes(const void* bytes, size_t size, const char* const* options,
                                      sluice_model** model);

typedef struct sluice_port {
  const char* name;
  sluice_dtype dtype;
  int32_t rank;                 /* -1 if it is unknown. */
  const int64_t* dims;          /* -1 for a size that is open. */
  const char* const* dim_names; /* "" for one that has no name. */
  int32_t is_needed;            /* Of an input: whether the outputs need it to be fed. */
} sluice_port;

/* The arrays last as long as the model. */
sluice_error* sluice_model_inputs(const sluice_model* model, const sluice_port** ports,
                                  size_t* count);
sluice_error* sluice_model_outputs(const sluice_model* model, const sluice_port** ports,
                                   size_t* count);
sluice_error* sluice_model_variables(const sluice_model* model, const sluice_port** ports,
                                     size_t* count);
void sluice_model_free(sluice_model* model);

/* ---- Sessions */

/* Takes `threads`, `cpu`, `device`, `gpu`, `tf32`, `bf16`, `cuda_graphs`, `check_numerics`, `allow`
 * and `deny`. */
sluice_error* sluice_session_new(const sluice_model* model, const char* const* options,
                                 sluice_session** session);

typedef struct sluice_feed {
  const char* name;
  const sluice_tensor* tensor;
} sluice_feed;

typedef struct sluice_fetch {
  const char* name;
  /* If it is NULL, a run that succeeds leaves a new tensor here, which the caller frees. An earlier
   * result takes the new one, even if it is fed to the same run. A wrapped buffer is written; it
   * must be the host's, and have the result's type and sizes. */
  sluice_tensor* tensor;
  /* With SLUICE_GPU, a result of a session on a GPU stays there. */
  sluice_memory memory;
} sluice_fetch;

/* Computes the fetches, and runs the targets for their effects. `timeout_ms` is zero for none. */
sluice_error* sluice_session_run(const sluice_session* session, const sluice_feed* feeds,
                                 size_t feed_count, sluice_fetch* fetches, size_t fetch_count,
                                 const char* const* targets, size_t target_count,
                                 int64_t timeout_ms);

/* A variable's value, as a new tensor; and a new value, which is copied. */
sluice_error* sluice_session_get(const sluice_session* session, const char* variable,
                                 sluice_tensor** value);
sluice_error* sluice_session_set(const sluice_session* session, const char* variable,
                                 const sluice_tensor* value);
void sluice_session_free(sluice_session* session);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif
