/* Serves a sentence encoder, such as MiniLM, from C. Each line of the standard input has a
 * sentence's token ids, and each line of the output has the mean of its tokens' vectors.
 *
 *   cc -std=c99 embed.c $(pkg-config --cflags --libs sluice) -o embed
 *   echo 101 7592 2088 102 | ./embed model.onnx [OPTION=VALUE]... */

#include <sluice/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TOKENS = 512, MAX_INPUTS = 3 };

static void check(sluice_error* error) {
  if (error == NULL) return;
  fputs(sluice_error_text(error), stderr);
  sluice_error_free(error);
  exit(1);
}

static void require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  exit(1);
}

static int64_t parse_ids(const char* line, int64_t* ids) {
  int64_t count = 0;
  for (char* end;; line = end) {
    const int64_t id = strtoll(line, &end, 10);
    if (end == line) break;
    require(count < MAX_TOKENS, "a sentence may have at most 512 tokens");
    ids[count++] = id;
  }
  require(count > 0 && line[strspn(line, " \t\r\n")] == '\0', "each line must hold integers");
  return count;
}

static void print_mean(const sluice_tensor* vectors) {
  require(sluice_tensor_dtype(vectors) == SLUICE_F32 && sluice_tensor_rank(vectors) == 3,
          "the model's first output must be f32[batch, tokens, width]");
  const int64_t* dims = sluice_tensor_dims(vectors);
  const float* elements = sluice_tensor_data(vectors);
  for (int64_t column = 0; column < dims[2]; ++column) {
    double sum = 0;
    for (int64_t token = 0; token < dims[1]; ++token) sum += elements[token * dims[2] + column];
    printf("%g%c", sum / dims[1], column + 1 < dims[2] ? ' ' : '\n');
  }
  fflush(stdout);
}

int main(int argc, const char** argv) {
  require(argc >= 2, "usage: embed MODEL [OPTION=VALUE]...");
  sluice_model* model;
  sluice_session* session;
  check(sluice_model_load(argv[1], NULL, &model));
  check(sluice_session_new(model, argv + 2, &session));

  const sluice_port *inputs, *outputs;
  size_t input_count, output_count;
  check(sluice_model_inputs(model, &inputs, &input_count));
  check(sluice_model_outputs(model, &outputs, &output_count));
  require(input_count <= MAX_INPUTS && output_count > 0, "this is not a sentence encoder");

  static int64_t ids[MAX_TOKENS], ones[MAX_TOKENS], zeros[MAX_TOKENS];
  for (int i = 0; i < MAX_TOKENS; ++i) ones[i] = 1;
  sluice_fetch fetch = {outputs[0].name, NULL, SLUICE_HOST};
  static char line[32 * MAX_TOKENS];
  while (fgets(line, sizeof line, stdin) != NULL) {
    const int64_t dims[] = {1, parse_ids(line, ids)};
    sluice_tensor* tensors[MAX_INPUTS];
    sluice_feed feeds[MAX_INPUTS];
    for (size_t i = 0; i < input_count; ++i) {
      const char* name = inputs[i].name;
      int64_t* data = strstr(name, "mask") ? ones : strstr(name, "type") ? zeros : ids;
      check(sluice_tensor_wrap(SLUICE_I64, 2, dims, data, sizeof ids, SLUICE_HOST, &tensors[i]));
      feeds[i] = (sluice_feed){name, tensors[i]};
    }
    check(sluice_session_run(session, feeds, input_count, &fetch, 1, NULL, 0, 0));
    print_mean(fetch.tensor);
    for (size_t i = 0; i < input_count; ++i) sluice_tensor_free(tensors[i]);
  }
  sluice_tensor_free(fetch.tensor);
  sluice_session_free(session);
  sluice_model_free(model);
  return 0;
}
