#include "collectors/kernel/capture_format.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#define MOST_SETTINGS 1024
#define LARGEST_ERRNO 4095
/* 73 years of uptime, so that sums of a few times cannot overflow. */
#define LATEST_TIME (UINT64_C(1) << 61)

/* These words are in released captures: never change one. */
static const char *operation_word(enum kernel_operation operation)
{
    static const char *const words[] = {
        [KERNEL_READ_PATH] = "read",
        [KERNEL_READ] = "read",
        [KERNEL_LIST] = "list",
        [KERNEL_RESOLVE] = "resolve",
        [KERNEL_GPU_DESCRIPTORS] = "descriptors",
        [KERNEL_RELEASE] = "release",
        [KERNEL_SUSPENDED] = "suspended",
        [KERNEL_OPEN] = "open",
        [KERNEL_OPEN_PERF] = "open-perf",
        [KERNEL_ADOPT] = "adopt",
        [KERNEL_READ_BYTES] = "bytes",
        [KERNEL_IOCTL] = "ioctl",
        [KERNEL_DRM_VERSION] = "drm-version",
        [KERNEL_POLL] = "poll",
        [KERNEL_MAP] = "map",
        [KERNEL_VIEW] = "view",
        [KERNEL_SHARE_RING] = "share-ring",
        [KERNEL_SET_FILTER] = "filter",
        [KERNEL_READ_RING] = "ring",
    };

    return (size_t)operation < COUNT_OF(words) ? words[operation] : NULL;
}

/* Not printf, which would be a quarter of a replay's work. */
static void add_word(char text[CAPTURE_QUESTION_SIZE], const char *word)
{
    size_t length = strlen(text);

    if (length + 1 < CAPTURE_QUESTION_SIZE) {
        text[length++] = ' ';
        text_copy(text + length, CAPTURE_QUESTION_SIZE - length, word);
    }
}

bool capture_question_of(const struct kernel_call *call, char text[CAPTURE_QUESTION_SIZE])
{
    const char *word = operation_word(call->operation);
    const char *name = call->source ? call->source->name : call->name;

    if (!word)
        return false;
    text_copy(text, CAPTURE_QUESTION_SIZE, word);
    if (call->operation != KERNEL_RELEASE && call->operation != KERNEL_SUSPENDED)
        add_word(text, name);
    if (call->operation == KERNEL_IOCTL)
        add_word(text, call->ioctl->name);
    return true;
}

struct record {
    uint8_t code;
    const uint8_t *body;
    size_t size, offset, end;
};

/* Moves on to the following record. False if the bytes end before it does. */
static bool next_record(const uint8_t *bytes, size_t size, struct record *record)
{
    size_t offset = record->end ? record->end : CAPTURE_HEADER_SIZE;

    if (size - offset < RECORD_HEAD_SIZE)
        return false;
    size_t length = (size_t)get_le(bytes + offset + 1, 4);
    if (length > size - offset - RECORD_HEAD_SIZE)
        return false;
    *record = (struct record){.code = bytes[offset],
                              .body = bytes + offset + RECORD_HEAD_SIZE,
                              .size = length,
                              .offset = offset,
                              .end = offset + RECORD_HEAD_SIZE + length};
    return true;
}

/* What a first walk learns, so that the index can be allocated at its exact size. */
struct survey {
    struct capture counts;
    int64_t pass_time_ns;
    bool in_pass;
};

static bool is_text(const struct record *record)
{
    return record->size > 0 && record->body[record->size - 1] == '\0';
}

static bool survey_pass(struct survey *survey, const struct record *record)
{
    if (survey->in_pass || record->size < PASS_SIZE)
        return false;
    uint64_t time_ns = get_le(record->body, 8);
    if (time_ns > LATEST_TIME || time_ns < (uint64_t)survey->pass_time_ns)
        return false;
    survey->pass_time_ns = (int64_t)time_ns;
    survey->in_pass = true;
    return true;
}

static bool survey_answer(struct survey *survey, const struct record *record)
{
    survey->counts.answer_count++;
    return survey->in_pass && record->size >= ANSWER_HEAD_SIZE &&
           get_le(record->body, 4) < survey->counts.question_count &&
           (int32_t)get_le(record->body + 4, 4) >= -LARGEST_ERRNO &&
           get_le(record->body + 8, 8) <= LATEST_TIME;
}

static bool survey_record(struct survey *survey, const struct record *record)
{
    switch (record->code) {
    case RECORD_SETTING:
        return is_text(record) && ++survey->counts.setting_count <= MOST_SETTINGS;
    case RECORD_QUESTION:
        return is_text(record) && ++survey->counts.question_count <= CAPTURE_MOST_QUESTIONS;
    case RECORD_PASS:
        return survey_pass(survey, record);
    case RECORD_ANSWER:
        return survey_answer(survey, record);
    case RECORD_PASS_END:
        survey->counts.pass_count++;
        survey->in_pass = !survey->in_pass;
        return !survey->in_pass;
    default:
        /* Small letters are kept for additions that an older reader can do without. */
        return record->code >= 'a' && record->code <= 'z';
    }
}

/* Counts what is in the whole passes, and cuts `size` down to them. */
static bool survey_capture(const uint8_t *bytes, size_t *size, struct capture *counts)
{
    struct survey survey = {.in_pass = false};
    size_t whole = CAPTURE_HEADER_SIZE;

    for (struct record record = {0}; next_record(bytes, *size, &record);) {
        if (!survey_record(&survey, &record))
            return false;
        if (record.code == RECORD_PASS_END) {
            *counts = survey.counts;
            whole = record.end;
        }
    }
    *size = whole;
    return true;
}

static void index_records(struct capture *capture, size_t size)
{
    const char **setting = capture->settings;
    struct capture_question *question = capture->questions;
    struct pass *pass = capture->passes;

    for (struct record record = {0}; next_record(capture->bytes, size, &record);) {
        if (record.code == RECORD_SETTING)
            *setting++ = (const char *)record.body;
        else if (record.code == RECORD_QUESTION)
            question++->text = (const char *)record.body;
        else if (record.code == RECORD_ANSWER)
            capture->questions[get_le(record.body, 4)].count++;
        else if (record.code == RECORD_PASS)
            *pass++ = (struct pass){.time_ns = (int64_t)get_le(record.body, 8),
                                    .forced = record.body[8] & 1};
    }
}

static void place_answers(struct capture *capture, size_t size)
{
    struct answer_place *free_place = capture->places;
    uint32_t pass = 0;

    for (uint32_t i = 0; i < capture->question_count; i++) {
        capture->questions[i].places = free_place;
        free_place += capture->questions[i].count;
        capture->questions[i].count = 0;
    }
    for (struct record record = {0}; next_record(capture->bytes, size, &record);) {
        pass += record.code == RECORD_PASS_END;
        if (record.code == RECORD_ANSWER && capture->question_count > 0) {
            struct capture_question *question = &capture->questions[get_le(record.body, 4)];

            question->places[question->count++] =
                (struct answer_place){(uint32_t)record.offset, pass};
        }
    }
}

static int compare_questions(const void *a, const void *b)
{
    return strncmp(((const struct capture_question *)a)->text,
                   ((const struct capture_question *)b)->text, CAPTURE_QUESTION_SIZE);
}

static bool build_index(struct capture *capture, size_t size)
{
    capture->settings = calloc(capture->setting_count + 1, sizeof(*capture->settings));
    capture->passes = calloc(capture->pass_count + 1, sizeof(*capture->passes));
    capture->questions = calloc(capture->question_count + 1, sizeof(*capture->questions));
    capture->places = calloc(capture->answer_count + 1, sizeof(*capture->places));
    if (!capture->settings || !capture->passes || !capture->questions || !capture->places)
        return false;
    index_records(capture, size);
    place_answers(capture, size);
    qsort(capture->questions, capture->question_count, sizeof(*capture->questions),
          compare_questions);
    return true;
}

static int refuse(const char **fault, int error, const char *why)
{
    *fault = why;
    return error;
}

int capture_check_header(const uint8_t *bytes, size_t size, const char **fault)
{
    if (size < CAPTURE_HEADER_SIZE || memcmp(bytes, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE) != 0)
        return refuse(fault, -EBADMSG, "it is not a capture made by `mali-exporter capture`");
    uint64_t version = get_le(bytes + CAPTURE_MAGIC_SIZE, 4);
    if (version > CAPTURE_VERSION)
        return refuse(fault, -EPROTO, "its format is newer than this mali-exporter; upgrade");
    return version > 0 ? 0 : refuse(fault, -EBADMSG, "it is damaged");
}

int capture_parse(const uint8_t *bytes, size_t size, struct capture *capture, const char **fault)
{
    struct capture parsed = {0};
    int result = capture_check_header(bytes, size, fault);

    if (result < 0)
        return result;
    if (size > CAPTURE_LIMIT)
        return refuse(fault, -EFBIG, "it holds more than 256 MiB, the limit for a capture");
    if (!survey_capture(bytes, &size, &parsed))
        return refuse(fault, -EBADMSG, "it is damaged");
    parsed.bytes = bytes;
    if (!build_index(&parsed, size))
        result = refuse(fault, -ENOMEM, "there is not enough memory");
    else if (parsed.pass_count < 2 ||
             parsed.passes[0].time_ns == parsed.passes[parsed.pass_count - 1].time_ns)
        result = refuse(fault, -ENODATA, "it ends before its first whole interval");
    if (result < 0)
        capture_release(&parsed);
    else
        *capture = parsed;
    return result;
}

void capture_release(struct capture *capture)
{
    free(capture->settings);
    free(capture->passes);
    free(capture->questions);
    free(capture->places);
}

const struct capture_question *capture_find(const struct capture *capture, const char *text)
{
    const struct capture_question wanted = {.text = text};
    const struct capture_question *found = bsearch(
        &wanted, capture->questions, capture->question_count, sizeof(wanted), compare_questions);

    return found && found->count > 0 ? found : NULL;
}

struct capture_answer capture_answer_at(const struct capture *capture, struct answer_place place)
{
    const uint8_t *record = capture->bytes + place.offset, *body = record + RECORD_HEAD_SIZE;

    return (struct capture_answer){.result = (int32_t)get_le(body + 4, 4),
                                   .time_ns = (int64_t)get_le(body + 8, 8),
                                   .bytes = body + ANSWER_HEAD_SIZE,
                                   .size = (size_t)get_le(record + 1, 4) - ANSWER_HEAD_SIZE};
}
