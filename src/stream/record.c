#include "stream/record.h"

#include "base/file.h"

#include <unistd.h>

int32_t record_copy_descriptor(int descriptor)
{
    int copy = descriptor > 0 ? file_duplicate(descriptor) : 0;
    return MAX(copy, 0);
}

bool sink_discard(struct sink *sink, const struct record *record)
{
    (void)sink;
    record_close_descriptors(record);
    return true;
}

void record_close_descriptors(const struct record *record)
{
    if (record->kind != RECORD_MODULE)
        return;
    if (record->module.file > 0)
        close(record->module.file);
    if (record->module.root > 0)
        close(record->module.root);
}
