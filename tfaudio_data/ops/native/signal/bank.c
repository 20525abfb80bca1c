#include "bank.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* 512 phases keep the error of interpolation under -100 dB. */
enum { PHASES = 512, MAX_EXACT_BYTES = 8 << 20, MAX_SHARED_BYTES = 96 << 20 };
/* Outputs far from a centre need more inputs, and close centres more sums. */
enum { MIRRORED_PERIOD = 48 };
/* Longer periods need larger matrices, and shorter ones wider margins. */
enum { MAX_BLOCK_PHASES = 72, MAX_MARGIN = 10 };

static double bessel_i0(double x) {
  double sum = 1, term = 1;
  for (int k = 1; term > 1e-10 * sum; k++) sum += term *= x * x / (4.0 * k * k);
  return sum;
}

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a; }

/* The filter at `distance` input samples from its centre. `band` is its cutoff over the input's Nyquist frequency. */
static float weight(const Filter *filter, double band, double peak, double distance) {
  double crossings = distance * band, edge = crossings / filter->zero_crossings;
  if (fabs(edge) >= 1) return 0;
  double sinc = crossings ? sin(M_PI * crossings) / (M_PI * crossings) : 1;
  return band * sinc * bessel_i0(filter->beta * sqrt(1 - edge * edge)) / peak;
}

static size_t bank_bytes(const Bank *bank) {
  size_t rows = bank->pairs[0] ? 2 * (bank->pairs[0] + bank->pairs[1]) : bank->period ? bank->period : bank->phases + 1;
  size_t size = (bank->margin ? 3 * BLOCK * (size_t)bank->period * bank->stride : rows * bank->taps) * sizeof(float);
  return (size + 63) / 64 * 64;
}

static void plan_mirrored(Bank *bank) {
  const int64_t repeats = (MIRRORED_PERIOD + bank->up - 1) / bank->up, period = bank->period = repeats * bank->up;
  bank->stride = repeats * bank->down, bank->taps = 0;
  bank->pairs[0] = (period + 2 * PAIRS) / (4 * PAIRS) * PAIRS;
  bank->pairs[1] = (period / 2 - bank->pairs[0] + PAIRS) / PAIRS * PAIRS;
  for (int cell = 0; cell < 2; cell++)
    for (int64_t pair = PAIRS - 1; pair < bank->pairs[cell]; pair += PAIRS) {
      const int64_t last_input = ((cell * period + 1) / 2 + pair) * bank->down / bank->up + bank->reach + 1;
      const int64_t depth = bank->depths[cell][pair / PAIRS] = last_input + 1 - (cell * bank->stride + 1) / 2;
      if (depth > bank->taps) bank->taps = depth;
    }
}

static void fill_mirrored(const Bank *bank, double band, double peak) {
  float *next = bank->weights;
  for (int cell = 0; cell < 2; cell++)
    for (int64_t pair = 0; pair < bank->pairs[cell]; pair += PAIRS)
      for (int64_t tap = 0; tap < bank->depths[cell][pair / PAIRS]; tap++, next += 2 * PAIRS)
        for (int i = 0; i < PAIRS; i++) {
          const int64_t right = (cell * bank->stride + 1) / 2 + tap, left = cell * bank->stride - right;
          const double place = (double)((cell * bank->period + 1) / 2 + pair + i) * bank->down / bank->up;
          const double near = weight(&bank->filter, band, peak, right - place);
          const double far = left < right ? weight(&bank->filter, band, peak, left - place) : 0;
          next[i] = (near + far) / 2, next[PAIRS + i] = (near - far) / 2;
        }
}

/* Returns whether blocks suit the ratio. */
static int plan_blocks(Bank *bank) {
  for (int64_t repeats = 1; repeats * bank->up <= MAX_BLOCK_PHASES && repeats * bank->down <= MAX_BLOCK_PHASES; repeats++) {
    const int64_t period = repeats * bank->up, stride = repeats * bank->down, margin = bank->reach / stride + 1;
    if (margin <= MAX_MARGIN) return bank->period = period, bank->stride = stride, bank->margin = margin, 1;
  }
  return 0;
}

static void fill_blocks(Bank *bank, double band, double peak) {
  const int64_t period = bank->period, stride = bank->stride, margin = bank->margin;
  double cosines[BLOCK], sines[BLOCK], taps[2 * MAX_MARGIN + 1];
  for (int i = 0; i < BLOCK; i++) {
    bank->cosines[i] = cosines[i] = cos(2 * M_PI * i / BLOCK), sines[i] = sin(2 * M_PI * i / BLOCK);
    bank->sines[i] = -sines[i];
  }
  for (int64_t pair = 0; pair < stride * period; pair++) {
    const double distance = pair / period - (double)(pair % period) * stride / period;
    for (int64_t tap = -margin; tap <= margin; tap++) taps[margin + tap] = weight(&bank->filter, band, peak, distance + tap * stride) / BLOCK;
    for (int row = 0; row < BLOCK; row++) {
      double re = 0, im = 0;
      for (int64_t tap = -margin; tap <= margin; tap++) {
        const int angle = (row / 8 + row % 8 * 8) * (tap + BLOCK) % BLOCK;
        re += taps[margin + tap] * cosines[angle], im += taps[margin + tap] * sines[angle];
      }
      float *weights = bank->weights + 3 * (row * stride * period + pair);
      weights[0] = re, weights[1] = im - re, weights[2] = re + im;
    }
  }
}

static Bank *build(const Filter *filter, int64_t up, int64_t down) {
  Bank *bank = malloc(sizeof *bank);
  if (!bank) return NULL;
  double narrowing = up < down ? (double)up / down : 1, band = filter->cutoff * narrowing, peak = bessel_i0(filter->beta);
  int64_t reach = filter->zero_crossings / band, repeats = GROUP / gcd(up, GROUP);
  *bank = (Bank){.filter = *filter, .up = up, .down = down, .reach = reach, .period = up * repeats, .stride = down * repeats};
  bank->taps = 2 * reach + 2 + ((GROUP - 1) * down + up - 1) / up;
  if (!plan_blocks(bank) && up <= MAX_MIRRORED_UP) plan_mirrored(bank);
  else if (bank_bytes(bank) > MAX_EXACT_BYTES)
    bank->period = 0, bank->phases = ceil(PHASES * narrowing), bank->taps = (2 * reach + 2 + 15) / 16 * 16;
  float *next = bank->weights = aligned_alloc(64, bank_bytes(bank));
  if (!next) return free(bank), NULL;

  if (bank->margin) return fill_blocks(bank, band, peak), bank;
  if (bank->pairs[0]) return fill_mirrored(bank, band, peak), bank;
  for (int64_t first = 0; first < bank->period; first += GROUP)
    for (int64_t tap = 0; tap < bank->taps; tap++)
      for (int64_t output = first; output < first + GROUP; output++)
        *next++ = weight(filter, band, peak, (double)((first * down / up - reach + tap) * up - output * down) / up);
  for (int64_t phase = 0; !bank->period && phase <= bank->phases; phase++)
    for (int64_t tap = 0; tap < bank->taps; tap++)
      *next++ = weight(filter, band, peak, tap - reach - (double)phase / bank->phases);
  return bank;
}

const Bank *bank_acquire(const Filter *filter, int64_t up, int64_t down) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static Bank *shared;
  static size_t shared_bytes;
  int64_t common = gcd(up, down);
  up /= common, down /= common;
  pthread_mutex_lock(&lock);
  Bank *bank = shared;
  while (bank && (bank->up != up || bank->down != down || memcmp(&bank->filter, filter, sizeof *filter))) bank = bank->next;
  if (!bank && (bank = build(filter, up, down)) && shared_bytes + bank_bytes(bank) <= MAX_SHARED_BYTES) {
    shared_bytes += bank_bytes(bank);
    bank->shared = 1, bank->next = shared, shared = bank;
  }
  pthread_mutex_unlock(&lock);
  return bank;
}

void bank_release(const Bank *bank) {
  if (bank->shared) return;
  free(bank->weights);
  free((void *)bank);
}
