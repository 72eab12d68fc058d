/* scull for C99, and for any language that can call C. docs/c.md has an example.

   A function that can fail returns a status. If `message` is not NULL, *message is then set to the cause, which the
   caller gives to scull_free, and on success to NULL. Texts are UTF-8.

   Every function may be called from any thread, and any number of threads may use one handle at once. Freeing a handle
   must be its last use. Freeing NULL does nothing. */
#ifndef SCULL_SCULL_H_
#define SCULL_SCULL_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t scull_status;
enum {
  SCULL_OK = 0,
  SCULL_FAILED = 1,           /* A bad file, feed or option, a missing op, a full disk and so on. */
  SCULL_INVALID_ARGUMENT = 2, /* A null pointer, an index out of range, or an output buffer of another type. */
  SCULL_BUFFER_TOO_SMALL = 3,
  SCULL_OUT_OF_MEMORY = 4
};

/* Such as "0.1.0". */
const char* scull_version(void);
/* For messages and reports. */
void scull_free(char* text);

/* Types of elements, numbered as in Paddle. */
enum {
  SCULL_BOOL = 0,
  SCULL_INT16 = 1,
  SCULL_INT32 = 2,
  SCULL_INT64 = 3,
  SCULL_FLOAT16 = 4,
  SCULL_FLOAT32 = 5,
  SCULL_FLOAT64 = 6,
  SCULL_UINT8 = 20,
  SCULL_INT8 = 21,
  SCULL_COMPLEX64 = 23,
  SCULL_COMPLEX128 = 24
};

enum { SCULL_MAX_RANK = 10 };

/* One level of a tensor's sequences. The offsets {0, 2, 5} make a sequence of two rows and one of three. */
typedef struct scull_lod_level {
  const int64_t* offsets;
  size_t count;
} scull_lod_level;

/* A dense, row-major array in the host's memory. It owns nothing. */
typedef struct scull_tensor {
  const char* name;
  int32_t dtype;
  int32_t rank;
  int64_t shape[SCULL_MAX_RANK];
  void* data;
  size_t capacity;            /* The bytes at `data`. */
  const scull_lod_level* lod; /* The outermost level first. */
  size_t lod_levels;
} scull_tensor;

/* Options may gain fields at their end. Start from zeros, which are the defaults, and set `size` to the struct's:

     scull_model_options options = {.size = sizeof options, .threads = 2};

   NULL in the place of options is the defaults too. Each field means what that flag means to `scull run`. */
typedef struct scull_model_options {
  size_t size;
  const char* params;
  const char* startup;
  const char* device;
  const char* passes;
  const char* paddle_version;
  const char* precision;
  const char* tuning;
  int32_t threads;
  int32_t places;
  int32_t keep_subnormals;
  int32_t tf32;
} scull_model_options;

typedef struct scull_model scull_model;
typedef struct scull_results scull_results;

/* `path` is a program or its folder. */
scull_status scull_model_load(const char* path, const scull_model_options* options, scull_model** model,
                              char** message);
/* From the contents of a program's file and of its parameters' file, which may be NULL. Neither is needed afterwards.
 */
scull_status scull_model_load_memory(const void* program, size_t program_bytes, const void* params, size_t params_bytes,
                                     const scull_model_options* options, scull_model** model, char** message);
void scull_model_free(scull_model* model);

/* 0 for NULL. */
size_t scull_model_input_count(const scull_model* model);
size_t scull_model_output_count(const scull_model* model);
/* Sets the name, type and shape that the program declares, and clears the other fields. A size that it leaves open is
   -1. The name lasts as long as the model. */
scull_status scull_model_input(const scull_model* model, size_t index, scull_tensor* tensor, char** message);
scull_status scull_model_output(const scull_model* model, size_t index, scull_tensor* tensor, char** message);

/* Runs one step. Inputs are read where they lie. Each output names a variable, and gets its type and shape.

   An output with a `capacity` is written to its `data`, which must be of its `dtype`. That takes no copy if `data` is
   aligned to 64 bytes. If it is too small or of another type, the step has run, and the output has the right shape.

   An output whose `capacity` is 0 gets `data` of scull's. That memory, and any output's `lod`, belongs to *results.
   `results` may be NULL if every output has a capacity and no LoD is wanted. */
scull_status scull_model_run(const scull_model* model, const scull_tensor* inputs, size_t input_count,
                             scull_tensor* outputs, size_t output_count, scull_results** results, char** message);
void scull_results_free(scull_results* results);

/* These grow as a model's options do. docs/profiling.md explains them. */
typedef struct scull_profiler_options {
  size_t size;
  const char* state;         /* "All", "CPU" or "GPU". */
  const char* tracer_option; /* "Default", "OpDetail" or "AllOpDetail". */
  const char* path;          /* Where the timeline is written as it grows. */
  int64_t skip_steps;
  int64_t record_steps;
  int64_t period_steps;
  int64_t ring_bytes; /* 0 for no ring, and -1 for totals alone. */
  int64_t slow_step_ns;
} scull_profiler_options;

typedef struct scull_profile scull_profile;

/* A process has one recording. Starting does nothing while that runs, and the next three nothing while it does not. */
scull_status scull_profiler_start(const scull_profiler_options* options, char** message);
void scull_profiler_pause(void);
void scull_profiler_resume(void);
scull_status scull_profiler_reset(char** message);
/* Gives all that has been recorded, and goes on recording. */
scull_status scull_profiler_snapshot(scull_profile** profile, char** message);
/* Prints nothing. The timeline goes to `path`, and to *profile. Either may be NULL. */
scull_status scull_profiler_stop(const char* path, scull_profile** profile, char** message);

/* Times a range of your own. Give what the first returns to the second, on the same thread. Ranges nest. */
int32_t scull_range_begin(const char* name);
void scull_range_end(int32_t begun);

/* Any file that `scull report` reads. */
scull_status scull_profile_open(const char* path, scull_profile** profile, char** message);
/* `format` is "text", "csv", "json", "html" or "prometheus". The first two show one `view`, which is "summary" if it is
   NULL. Give *report to scull_free. */
scull_status scull_profile_report(const scull_profile* profile, const char* format, const char* view, char** report,
                                  char** message);
void scull_profile_free(scull_profile* profile);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
