// Calls the compiled model. This needs nothing of Sluice but the library and its header.

#include <stdio.h>
#include <stdlib.h>

#include "circle.h"

enum { kPoints = 3 };

int main(void) {
  const float points[kPoints][2] = {{0.1f, -0.2f}, {1.5f, 1.0f}, {-0.5f, 0.5f}};
  float chances[kPoints][2];

  circle_instance* model;
  circle_status status = circle_create(&model, /*threads=*/0);
  if (status == CIRCLE_OK) {
    status = circle_classify(model, kPoints, &points[0][0], CIRCLE_CLASSIFY_POINTS_COUNT(kPoints),
                             &chances[0][0], CIRCLE_CLASSIFY_CHANCES_COUNT(kPoints));
  }
  circle_destroy(model);
  if (status != CIRCLE_OK) {
    fputs(circle_last_error(), stderr);
    return EXIT_FAILURE;
  }

  for (int i = 0; i < kPoints; ++i)
    printf("(%g, %g) is %s\n", points[i][0], points[i][1],
           chances[i][1] > 0.5f ? "inside" : "outside");
  return EXIT_SUCCESS;
}
