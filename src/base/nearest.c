#include "base/nearest.h"

#include "base/text.h"

#include <stdint.h>
#include <string.h>

/* Edits between the words; a part of a longer word is as near as two slips. SIZE_MAX if far. */
static size_t distance_between(const char *typed, const char *word)
{
    size_t length = strlen(typed);
    size_t allowed = 1 + length / 3;
    if (strcasecmp(typed, word) == 0)
        return 0;
    size_t distance = length >= 3 && strcasestr(word, typed) ? 2 : SIZE_MAX;
    if (MAX(length, strlen(word)) - MIN(length, strlen(word)) <= allowed)
        distance = MIN(distance, text_distance(typed, word));
    return distance <= allowed ? distance : SIZE_MAX;
}

void nearest_offer(struct nearest *nearest, const char *word)
{
    size_t size = strlen(word) + 1;
    size_t distance =
        size <= NEAREST_WORD_BYTES ? distance_between(nearest->typed, word) : SIZE_MAX;
    if (distance == SIZE_MAX || (nearest->count > 0 && distance > nearest->distance))
        return;
    if (distance < nearest->distance)
        nearest->count = 0;
    nearest->distance = distance;
    for (size_t i = 0; i < nearest->count; i++)
        if (text_equal(nearest->words[i], word))
            return;
    if (nearest->count < NEAREST_WORDS)
        memcpy(nearest->words[nearest->count++], word, size);
}

const char *nearest_advice(struct nearest *nearest, const char *otherwise)
{
    if (nearest->count == 0)
        return otherwise;
    char *end = stpcpy(nearest->question, "did you mean ");
    for (size_t i = 0; i < nearest->count; i++) {
        if (i > 0)
            end = stpcpy(end, i + 1 == nearest->count ? " or " : ", ");
        end = stpcpy(end, nearest->words[i]);
    }
    stpcpy(end, "?");
    return nearest->question;
}
