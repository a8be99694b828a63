/* The capture format, which docs/captures.md describes, and its parser. */
#pragma once

#include "collectors/kernel/backend.h"
#include "common/bytes.h"

#define CAPTURE_MAGIC "mali-capture"
#define CAPTURE_MAGIC_SIZE (sizeof(CAPTURE_MAGIC) - 1)
#define CAPTURE_HEADER_SIZE (CAPTURE_MAGIC_SIZE + 4)
#define CAPTURE_VERSION 1

#define CAPTURE_LIMIT_MIB 256
#define CAPTURE_LIMIT ((size_t)CAPTURE_LIMIT_MIB << 20)
#define CAPTURE_MOST_QUESTIONS 262144
#define CAPTURE_QUESTION_SIZE (KERNEL_PATH_SIZE + 128)

/* A record is one of these codes, the length of its body in 4 bytes, and the body. */
enum record_code {
    RECORD_SETTING = 'S',
    RECORD_QUESTION = 'Q',
    RECORD_PASS = 'P',
    RECORD_ANSWER = 'A',
    RECORD_PASS_END = 'E',
    RECORD_MAKER = 'm',
};
#define RECORD_HEAD_SIZE 5
#define PASS_SIZE 9
#define ANSWER_HEAD_SIZE 16

/* The words under which a call's answers are stored. False if it has none worth keeping. */
bool capture_question_of(const struct kernel_call *call, char text[CAPTURE_QUESTION_SIZE]);

struct capture_answer {
    int result;
    int64_t time_ns;
    const uint8_t *bytes;
    size_t size;
};

struct answer_place {
    uint32_t offset; /* of the record */
    uint32_t pass;
};

struct capture_question {
    const char *text;
    struct answer_place *places; /* in the order in which the answers were given */
    uint32_t count;
};

/* An index of the whole passes in a capture. It points into the bytes that were parsed. */
struct capture {
    const uint8_t *bytes;
    const char **settings; /* each is "flag=value" */
    struct pass *passes;
    struct capture_question *questions;
    struct answer_place *places;
    uint32_t setting_count, pass_count, question_count, answer_count;
};

/* On failure both say in `fault` what is wrong with the file. The first needs only its start. */
int capture_check_header(const uint8_t *bytes, size_t size, const char **fault);
int capture_parse(const uint8_t *bytes, size_t size, struct capture *capture, const char **fault);
void capture_release(struct capture *capture);

/* NULL if it was never asked. */
const struct capture_question *capture_find(const struct capture *capture, const char *text);
struct capture_answer capture_answer_at(const struct capture *capture, struct answer_place place);
