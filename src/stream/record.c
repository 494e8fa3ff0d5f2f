#include "stream/record.h"

#include <unistd.h>

void record_close_descriptors(const struct record *record)
{
    if (record->kind != RECORD_MODULE)
        return;
    if (record->module.file > 0)
        close(record->module.file);
    if (record->module.root > 0)
        close(record->module.root);
}
