/* Where a recording's times are missing, coarse or wrong, the places at which decoding can begin are found by one pass
 * over it. These landmarks are kept for the life of the process, within a bound on memory. */
#pragma once
#include "audio.h"

typedef struct Survey Survey;
struct Survey {
  /* Makes the pass, and fills `summary`. `counter` keeps no samples. Damage ends the pass, and is met again by the span. */
  void (*pass)(Audio *counter, Bytes bytes, Survey *survey);
  /* Both are the decoder's own types. A landmark starts with an int64_t: the first position that it serves. */
  void *summary, *landmark;
  size_t summary_size, landmark_size;
  Buffer noted;
  size_t count;
};

/* For `pass`, in the order of the positions. */
int survey_note(Audio *counter, Survey *survey, const void *landmark);
/* Sets `summary`, and `landmark` to the last that serves `position`, if any does. Fails only for lack of memory. */
int survey_look_up(Audio *audio, Bytes bytes, Survey *survey, int64_t position);
/* The same, but sets nothing if the pass is yet to be made. Returns whether it has been. */
int survey_recall(const Audio *audio, Bytes bytes, Survey *survey, int64_t position);
