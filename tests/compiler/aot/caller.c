// Uses the two models of c_program_test.h, and prints what it gets.

#include <stdio.h>
#include <stdlib.h>

#include "counter.h"
#include "network.h"

enum { kBatch = 3 };

static void Show(const char* what, int status, const char* error) {
  printf("%s: %d %s", what, status, status != 0 ? error : "\n");
}

static void UseCounter(counter_instance* counter) {
  float step[2] = {1, 2};
  float total[2] = {0, 0};
  const float rate = 10;
  const char* error = counter_last_error();
  Show("add", counter_add_it(counter, step, COUNTER_ADD_IT_INT_INPUT_COUNT, total, 2), error);
  Show("set", counter_set_variable(counter, "the/rate", &rate, sizeof rate), error);
  Show("add", counter_add_it(counter, step, 2, total, 2), error);
  printf("total %g %g\n", total[0], total[1]);
  Show("read", counter_create_2(counter, total, 2), error);
  printf("scaled %g %g\n", total[0], total[1]);

  step[1] = -1;
  Show("negative", counter_add_it(counter, step, 2, total, 2), "\n");
  Show("get", counter_get_variable(counter, "total", total, sizeof total), error);
  printf("total %g %g\n", total[0], total[1]);

  Show("null", counter_add_it(counter, NULL, 2, total, 2), error);
  Show("short", counter_add_it(counter, step, 2, total, 1), error);
  Show("overlap", counter_add_it(counter, step, 2, step, 2), error);
  Show("instance", counter_add_it(NULL, step, 2, total, 2), error);
  Show("bytes", counter_get_variable(counter, "total", total, 4), error);
  Show("name", counter_get_variable(counter, "totl", total, sizeof total), "\n");
}

static void UseNetwork(network_instance* network) {
  static float images[NETWORK_RUN_IMAGES_COUNT(kBatch)];
  float scores[NETWORK_RUN_SCORES_COUNT(kBatch)];
  for (size_t i = 0; i < NETWORK_RUN_IMAGES_COUNT(kBatch); ++i) images[i] = (float)(i % 7) - 3;
  Show("batch", network_run(network, (size_t)-1, images, 0, scores, 0), "\n");
  Show("empty", network_run(network, 0, NULL, 0, NULL, 0), network_last_error());
  Show("run",
       network_run(network, kBatch, images, NETWORK_RUN_IMAGES_COUNT(kBatch), scores,
                   NETWORK_RUN_SCORES_COUNT(kBatch)),
       network_last_error());
  printf("scores");
  for (size_t i = 0; i < NETWORK_RUN_SCORES_COUNT(kBatch); ++i) printf(" %.9g", scores[i]);
}

int main(void) {
  counter_instance* counter;
  network_instance* network;
  if (network_create(&network, 2) != NETWORK_OK) {
    fputs(network_last_error(), stdout);
    return EXIT_FAILURE;
  }
  if (counter_create(&counter, 0) != COUNTER_OK) return EXIT_FAILURE;
  UseCounter(counter);
  UseNetwork(network);
  counter_destroy(counter);
  network_destroy(network);
  network_destroy(NULL);
  return EXIT_SUCCESS;
}
