/* V8's generated code keeps a frame pointer, except at the start and the end of a function. */
#ifndef STACKTOP_RUNTIME_V8_STEP_H
#define STACKTOP_RUNTIME_V8_STEP_H

#include "runtime/v8/code.h"

/* Steps a frame that is whole, as `struct frame_stepper` does. */
enum walk_end v8_step_whole(struct frame_step *step);

/* Steps a builtin in V8's file. Many have no frame. */
enum walk_end v8_step_builtin(struct code_map *mappings, struct frame_step *step);

/* Steps a frame of `code` that may be half built or half gone. */
enum walk_end v8_step_anywhere(struct v8_heap *heap, const struct v8_tenant *code,
                               struct code_map *mappings, struct frame_step *step);

#endif
