#include "view/steps.h"

#include "base/text.h"

#include <string.h>

static const char *keep(struct steps *steps, const char *text)
{
    return text ? intern_string(&steps->strings, text) : NULL;
}

void steps_push(struct steps *steps, struct step step)
{
    step.label = keep(steps, step.label);
    step.filter.text = keep(steps, step.filter.text);
    step.filter.module = keep(steps, step.filter.module);
    VEC_PUSH(&steps->list, step);
}

const struct step *steps_latest(const struct steps *steps, enum step_kind kind)
{
    for (size_t i = steps->list.count; i-- > 0;)
        if (steps->list.items[i].kind == kind)
            return &steps->list.items[i];
    return NULL;
}

const struct step *steps_filter(const struct steps *steps, enum filter_kind kind, const char *text)
{
    for (size_t i = steps->list.count; i-- > 0;) {
        const struct step *step = &steps->list.items[i];
        if (step->kind == STEP_FILTER && step->filter.kind == kind &&
            (!text || text_equal(step->filter.text, text)))
            return step;
    }
    return NULL;
}

void steps_remove(struct steps *steps, const struct step *step)
{
    size_t index = (size_t)(step - steps->list.items);
    struct step *place = &steps->list.items[index];
    tree_path_free(&place->path);
    steps->list.count--;
    memmove(place, place + 1, (steps->list.count - index) * sizeof *place);
}

void steps_remove_all(struct steps *steps, enum step_kind kind)
{
    for (const struct step *step; (step = steps_latest(steps, kind));)
        steps_remove(steps, step);
}

void steps_free(struct steps *steps)
{
    VEC_EACH (step, &steps->list)
        tree_path_free(&step->path);
    VEC_FREE(&steps->list);
    intern_free(&steps->strings);
}
