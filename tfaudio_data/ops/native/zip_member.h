#pragma once
#include "audio.h"

#define MAX_STORED_BYTES ((int64_t)1 << 31)

/* Inflates `bytes` into `memory`, unless `inflated_size` is 0, and checks the result. */
int zip_member_open(Audio *audio, Bytes *bytes, int64_t inflated_size, uint32_t crc, Buffer *memory);
