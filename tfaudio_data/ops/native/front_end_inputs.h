/* A front end from an op's inputs. */
#pragma once
#include "signal/front_end.h"
#include "tf_api.h"

/* `Recipe.kernel_inputs` in ops/recipe.py makes these. */
#define FRONT_END_INPUTS "window: float", "filters: float", "mixing: float", "numbers: float", "sizes: int32"

/* Reads the inputs from number `first` on, and builds the tables. Returns NULL, or what is wrong. */
const char *read_front_end(Call *call, int first, FrontEnd *front_end);
