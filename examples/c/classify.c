/* Runs a model of one float32 input on a made-up batch, from C, and prints its first results and its profile.

     cc classify.c $(pkg-config --cflags --libs scull) -o classify && ./classify MODEL */
#include <scull/scull.h>
#include <stdio.h>
#include <stdlib.h>

enum { kOpenSize = 32, kSteps = 10, kShown = 4 };

static char* message;

static void Check(scull_status status) {
  if (status == SCULL_OK) return;
  fprintf(stderr, "error: %s\n", message != NULL ? message : "out of memory");
  scull_free(message);
  exit(1);
}

static size_t Count(const scull_tensor* tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis) count *= (size_t)tensor->shape[axis];
  return count;
}

/* A batch of one, whose elements rise from 0 to 1. */
static void MakeUp(scull_tensor* input) {
  for (int axis = 0; axis < input->rank; ++axis) {
    if (input->shape[axis] < 0) input->shape[axis] = axis == 0 ? 1 : kOpenSize;
  }
  const size_t count = Count(input);
  float* values = malloc(count * sizeof(float));
  for (size_t i = 0; values != NULL && i < count; ++i) values[i] = (float)i / (float)count;
  input->dtype = SCULL_FLOAT32;
  input->data = values;
  input->capacity = count * sizeof(float);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: classify MODEL\n");
    return 2;
  }
  const scull_model_options options = {.size = sizeof options, .threads = 2};
  scull_model* model = NULL;
  scull_tensor input;
  scull_tensor output;
  Check(scull_model_load(argv[1], &options, &model, &message));
  Check(scull_model_input(model, 0, &input, &message));
  Check(scull_model_output(model, 0, &output, &message));
  MakeUp(&input);

  scull_results* results = NULL;
  Check(scull_profiler_start(NULL, &message));
  for (int step = 0; step < kSteps; ++step) {
    const int32_t range = scull_range_begin("request");
    scull_results_free(results);
    Check(scull_model_run(model, &input, 1, &output, 1, &results, &message));
    scull_range_end(range);
  }
  printf("%s:", output.name);
  for (size_t i = 0; output.dtype == SCULL_FLOAT32 && i < kShown && i < Count(&output); ++i)
    printf(" %.4f", ((const float*)output.data)[i]);

  scull_profile* profile = NULL;
  char* report = NULL;
  Check(scull_profiler_stop(NULL, &profile, &message));
  Check(scull_profile_report(profile, "text", "events", &report, &message));
  printf("\n%s", report);

  scull_free(report);
  scull_profile_free(profile);
  scull_results_free(results);
  scull_model_free(model);
  free(input.data);
  return 0;
}
