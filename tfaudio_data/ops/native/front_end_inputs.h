/* A front end from an op's inputs. */
#pragma once
#include "front_end.h"
#include "tf_api.h"

/* `Recipe.kernel_inputs` in ops/recipe.py makes these. */
#define FRONT_END_INPUTS "window: float", "filters: float", "mixing: float", "numbers: float", "sizes: int32"
/* Plain log-mels, as TfaudioLogMel and TfaudioLoad take them. `sizes` holds the hop and the FFT size. */
#define LOGMEL_INPUTS "window: float", "filters: float", "sizes: int32", "floor: float"

/* Reads the inputs from number `first` on, and builds the tables. Returns NULL, or what is wrong. */
typedef const char *(*ReadFrontEnd)(Call *call, int first, FrontEnd *front_end);
const char *read_front_end(Call *call, int first, FrontEnd *front_end);
const char *read_logmel(Call *call, int first, FrontEnd *front_end);
