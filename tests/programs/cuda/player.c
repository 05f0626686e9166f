// Stands in for the CUDA driver, for CUPTI and for the program, by playing a tape of `recorder.c`.
// It keeps the tape's pace, and moves the records' times along with it.
//
//   play TAPE [VARIANT]
//
//   backwards     holds all buffers until the end, and gives back the last one first
//   dropping      has no room for the first three kernels
//   withholding   finishes only six kernels, keeps all buffers, makes the file `stuck` and hangs
//   rival-first   another client subscribes before the driver starts
//   rival-later   another client subscribes after the first buffer
//   forking       forks before the first buffer, and the child exits

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DRIVER = 1, RUNTIME = 2, RESOURCE = 3, IDS = 2048, MOST = 256 };
enum { KERNEL = 10, TIMES_AT = 16, NAME_AT = 104, SECOND_SUBSCRIBER = 39, REFUSED = 1 };

struct call {
    int site;
    const char *name;
    void *arguments, *result;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *data;
    uint32_t correlation;
};

struct buffer {
    uint8_t *bytes;
    size_t valid;
    uint8_t *records[MOST];
    size_t count;
};

static void (*subscriber)(void *, int, uint32_t, const void *), *user;
static void (*lend)(uint8_t **, size_t *, size_t *);
static void (*take_back)(void *, uint32_t, uint8_t *, size_t, size_t);
static char *names[RUNTIME + 1][IDS], enabled[8][IDS], kinds[64];
static struct { uint64_t key; uintptr_t value; } known[MOST];
static struct buffer buffers[MOST];
static size_t sizes[64], known_count, buffer_count, dropped;
static int64_t shift = INT64_MIN;
static const char *variant = "";

static int is(const char *name) { return !strcmp(variant, name); }

static void learn(uint64_t key, uintptr_t value) { known[known_count].key = key, known[known_count++].value = value; }

static uintptr_t recall(uint64_t key) {
    for (size_t i = known_count; i-- > 0;)
        if (known[i].key == key) return known[i].value;
    abort();
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

// Waits until `time` on the tape.
static void reach(int64_t time) {
    while (now() - time < shift) usleep(20);
}

static size_t unhex(const char *text, uint8_t *bytes) {
    size_t count = 0;
    while (sscanf(text + 2 * count, "%2hhx", &bytes[count]) == 1 && text[0] != '-') count++;
    return count;
}

int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetName(char *name, int size) { return snprintf(name, size, "Tape"), 0; }
int cuDeviceGetUuid(char *uuid) { return memset(uuid, 7, 16), 0; }
int cuptiGetContextId(void *context, uint32_t *id) { return *id = (uintptr_t)context, 0; }
int cuptiGetDeviceId(void *context, uint32_t *id) { return *id = 0, 0; }
int cuptiGetStreamIdEx(void *context, void *stream, uint8_t own, uint32_t *id) { return *id = recall((uintptr_t)stream), 0; }
int cuptiGetCallbackName(int domain, uint32_t id, const char **name) { return !(*name = names[domain][id]); }
int cuptiEnableCallback(uint32_t on, void *handle, int domain, uint32_t id) { return enabled[domain][id] = on, 0; }
int cuptiUnsubscribe(void) { return subscriber = NULL, memset(enabled, 0, sizeof enabled), 0; }
int cuptiActivityEnable(int kind) { return kinds[kind] = 1, 0; }
int cuptiActivityDisable(int kind) { return kinds[kind] = 0; }
int cuptiActivityRegisterTimestampCallback(void) { return 0; }
int cuptiActivityRegisterCallbacks(void *first, void *second) { return lend = first, take_back = second, 0; }
int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) { return *count = dropped, dropped = 0; }

int cuptiSubscribe(void **handle, void *callback, void *data) {
    if (subscriber) return SECOND_SUBSCRIBER;
    return *handle = subscriber = callback, user = data, 0;
}

int cuptiActivityGetNextRecord(uint8_t *bytes, size_t valid, uint8_t **record) {
    *record = *record ? *record + sizes[**record] : bytes;
    return *record < bytes + valid && *(int *)*record > 0 ? 0 : REFUSED;
}

static void give_back(struct buffer *buffer) {
    if (buffer->bytes) take_back(NULL, 0, buffer->bytes, buffer->valid, buffer->valid);
    buffer->bytes = NULL;
}

int cuptiActivityFlushAll(uint32_t forced) {
    for (size_t i = 0; forced && i < buffer_count; i++) give_back(&buffers[i]);
    return 0;
}

// Writes the records that are switched on into the memory that the client has lent.
static void fill(struct buffer *buffer) {
    static int kernels;
    for (size_t i = 0; buffer->bytes && i < buffer->count; i++) {
        uint64_t *record = (uint64_t *)buffer->records[i], *times = &record[TIMES_AT / 8];
        int kind = buffer->records[i][0];
        kernels += kind == KERNEL;
        int is_dropped = is("dropping") && kind == KERNEL && kernels <= 3;
        dropped += is_dropped;
        if (!kinds[kind] || is_dropped) continue;
        times[0] += shift, times[1] += shift;
        if (kind == KERNEL) record[NAME_AT / 8] = recall(record[NAME_AT / 8]);
        // This is what CUPTI's look like from the first unfinished one on.
        if (is("withholding") && kernels > 6) record[0] |= 1u << 31, times[0] = times[1] = 0;
        // The kind comes last, since the client may be looking.
        uint64_t *place = (uint64_t *)(buffer->bytes + buffer->valid);
        memcpy(place + 1, record + 1, sizes[kind] - sizeof *record);
        __atomic_store_n(place, record[0], __ATOMIC_RELEASE);
        buffer->valid += sizes[kind];
    }
}

static void come_as_rival(void) {
    void *handle;
    printf("the rival got %d\n", cuptiSubscribe(&handle, abort, NULL));
}

static void play_call(char **word) {
    uint64_t arguments[16] = {0}, pointee[16];
    int domain = atoi(word[3]), id = atoi(word[4]), context = atoi(word[6]), result = atoi(word[8]);
    unhex(word[10], (uint8_t *)arguments);
    if (unhex(word[11], (uint8_t *)pointee)) arguments[0] = (uintptr_t)pointee;
    struct call call = {atoi(word[2]), word[5], arguments, &result, word[9], (void *)(uintptr_t)context,
                        context, &(uint64_t){0}, atoi(word[7])};
    reach(atoll(word[1]));
    if (enabled[domain][id]) subscriber(user, domain, id, &call);
    // If a call that submits comes late, all work does, so that none is ahead of its call.
    int submits = strstr(word[5], "Launch") || strstr(word[5], "Memcpy") || strstr(word[5], "Memset");
    if (submits && now() - atoll(word[1]) > shift) shift = now() - atoll(word[1]);
}

static void play_resource(char **word) {
    int id = atoi(word[1]);
    uintptr_t data[3] = {atoll(word[2]), atoll(word[3])};
    if (atoi(word[4])) learn(data[1], atoi(word[4]));
    if (enabled[RESOURCE][id]) subscriber(user, RESOURCE, id, data);
}

static void play_buffer(char **word, struct buffer *buffer) {
    int is_first = buffer == buffers;
    reach(atoll(word[1]));
    if (is("forking") && is_first) {
        if (!fork()) exit(0);
        wait(NULL);
    }
    if (is("backwards")) return;
    fill(buffer);
    if (is("withholding")) return;
    give_back(buffer);
    if (is("rival-later") && is_first) come_as_rival();
}

static void note(char **word) {
    struct buffer *last = &buffers[buffer_count] - 1;
    if (!strcmp(word[0], "call")) names[atoi(word[3])][atoi(word[4])] = word[5];
    if (!strcmp(word[0], "name")) learn(atoll(word[1]), (uintptr_t)word[2]);
    if (!strcmp(word[0], "buffer")) buffer_count++;
    if (!strcmp(word[0], "record")) {
        uint8_t *record = last->records[last->count++] = malloc(strlen(word[1]));
        size_t size = unhex(word[1], record);
        sizes[record[0]] = size;
    }
}

static void start_driver(void) {
    const char *injection = getenv("CUDA_INJECTION64_PATH");
    void *library = injection ? dlopen(injection, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (initialize) initialize();
    size_t size, most;
    for (size_t i = 0; lend && i < buffer_count; i++) lend(&buffers[i].bytes, &size, &most);
}

int main(int argc, char **argv) {
    static char *lines[4 * MOST][12];
    size_t count = 0, played = 0;
    FILE *tape = fopen(argv[1], "r");
    if (argc > 2) variant = argv[2];
    for (char *line; fscanf(tape, " %m[^\n]", &line) == 1; note(lines[count++]))
        for (char **word = lines[count]; line; word++) *word = strsep(&line, " ");
    fclose(tape);

    if (is("rival-first")) come_as_rival();
    start_driver();
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(lines[i][0], "call")) play_call(lines[i]);
        if (!strcmp(lines[i][0], "resource")) play_resource(lines[i]);
        if (!strcmp(lines[i][0], "buffer")) play_buffer(lines[i], &buffers[played++]);
    }
    while (is("backwards") && played-- > 0) fill(&buffers[played]), give_back(&buffers[played]);
    if (is("withholding")) fclose(fopen("stuck", "w")), pause();
}
