// Writes the events that `zescore finalize` writes for `launches COUNT 1 in-order immediate none`,
// with the same attributes and buffering, and does nothing else.
//
// Usage: otf2-loop DIRECTORY COUNT

#include "common.h"

#include <otf2/otf2.h>

enum { BATCH = 100, STEP = 500, CALLSITE = 0, CALLSITE_ID = 0x7fffffff };
enum { THREAD, QUEUE };
enum { LAUNCH = 1, KERNEL, WAIT };
enum { SUBMISSION = 1, FIRST_SIZE, LOCAL_MEMORY = FIRST_SIZE + 6 };

static OTF2_FlushType always(void* data, OTF2_FileType file, OTF2_LocationRef location,
                             void* writer, bool last)
{
    (void)data, (void)file, (void)location, (void)writer, (void)last;
    return OTF2_FLUSH;
}

// A writer that is refused a second chunk flushes its first, and so touches no fresh memory.
static void* one_chunk(void* data, OTF2_FileType file, OTF2_LocationRef location, void** chunk,
                       uint64_t size)
{
    (void)data, (void)file, (void)location;
    return *chunk ? NULL : (*chunk = malloc(size));
}

static void free_chunk(void* data, OTF2_FileType file, OTF2_LocationRef location, void** chunk,
                       bool last)
{
    (void)data, (void)file, (void)location, (void)last;
    free(*chunk);
    *chunk = NULL;
}

static void write_location(OTF2_Archive* archive, OTF2_LocationRef location, long count)
{
    OTF2_EvtWriter* const writer = OTF2_Archive_GetEvtWriter(archive, location);
    OTF2_AttributeList* const attributes = OTF2_AttributeList_New();
    const OTF2_RegionRef region = location == QUEUE ? KERNEL : LAUNCH;
    OTF2_TimeStamp time = 0;
    for (long launch = 1; launch <= count; ++launch) {
        OTF2_AttributeList_AddUint64(attributes, SUBMISSION, launch);
        if (location == QUEUE) {
            for (OTF2_AttributeRef size = FIRST_SIZE; size < LOCAL_MEMORY; ++size)
                OTF2_AttributeList_AddUint32(attributes, size, 1);
            OTF2_AttributeList_AddUint32(attributes, LOCAL_MEMORY, 0);
        }
        OTF2_EvtWriter_Enter(writer, attributes, time += STEP, region);
        OTF2_EvtWriter_ParameterUnsignedInt(writer, NULL, time, CALLSITE, CALLSITE_ID);
        OTF2_EvtWriter_Leave(writer, NULL, time += STEP, region);
        if (location == THREAD && launch % BATCH == 0) {
            OTF2_EvtWriter_Enter(writer, NULL, time += STEP, WAIT);
            OTF2_EvtWriter_Leave(writer, NULL, time += STEP, WAIT);
        }
    }
    OTF2_AttributeList_Delete(attributes);
    if (OTF2_Archive_CloseEvtWriter(archive, writer) != OTF2_SUCCESS)
        FAIL("cannot write the events");
}

int main(int argc, char** argv)
{
    if (argc != 3)
        FAIL("usage: otf2-loop DIRECTORY COUNT");
    static const OTF2_FlushCallbacks flush = {.otf2_pre_flush = always};
    static const OTF2_MemoryCallbacks memory = {one_chunk, free_chunk};
    OTF2_Archive* const archive = OTF2_Archive_Open(
        argv[1], "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
        OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (!archive || OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL) ||
        OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL) ||
        OTF2_Archive_SetSerialCollectiveCallbacks(archive) || OTF2_Archive_OpenEvtFiles(archive))
        FAIL("cannot create an archive in %s", argv[1]);
    write_location(archive, THREAD, atol(argv[2]));
    write_location(archive, QUEUE, atol(argv[2]));
    return OTF2_Archive_CloseEvtFiles(archive) || OTF2_Archive_Close(archive);
}
