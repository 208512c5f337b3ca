/* The inputs of dense.json, and the check of its result. */

#ifndef PROBLEM_H
#define PROBLEM_H

#include <stdio.h>
#include <stdlib.h>

enum { M = 64, N = 96, K = 128 };

#define SCALE 0.5f

typedef struct {
  float x[M][K], w[N][K], y[M][N];
} problem;

/* Small integers make every sum exact. */
static void fill(problem *p) {
  for (int k = 0; k < K; ++k) {
    for (int m = 0; m < M; ++m)
      p->x[m][k] = (float)(rand() % 7 - 3);
    for (int n = 0; n < N; ++n)
      p->w[n][k] = (float)(rand() % 7 - 3);
  }
}

/* Gives the program's exit status. */
static int check(const problem *p, int rows) {
  for (int m = 0; m < rows; ++m)
    for (int n = 0; n < N; ++n) {
      float sum = 0;
      for (int k = 0; k < K; ++k)
        sum += p->x[m][k] * p->w[n][k];
      if (p->y[m][n] != (sum > 0 ? SCALE * sum : 0)) {
        printf("y[%d,%d] is wrong\n", m, n);
        return 1;
      }
    }
  printf("%d rows are right\n", rows);
  return 0;
}

static void require(int holds, const char *complaint) {
  if (!holds) {
    fprintf(stderr, "%s\n", complaint);
    exit(2);
  }
}

#endif
