/* Several small systems behind both FMI 2 and FMI 3. The instantiation token chooses the system.
 * It is strict: a call that the standard forbids in the present mode is an error.
 * fmus.py has the descriptions, and adds the functions that are left out here. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "fmi2Functions.h"
#include "fmi3Functions.h"

enum { DAHLQUIST, VAN_DER_POL, BALL, STAIR, TANK, LONELY_TANK, ECHO, ROOM };
enum { NEW, CONFIGURING, INITIALISING, EVENT, STEP, OVER };
enum { OK, WARNING, DISCARD, ERROR, FATAL };
enum { LEVEL, INFLOW, LEAK, MISHAP_S, DOUBLE_LEVEL, START_LEVEL };           /* the tank's reals */
enum { NONE, CRASH, DISCARD_STEP, FAIL, FAIL_FATALLY, END, WARN, EXIT, STALL }; /* its integer 0 */
enum { WARMTH, HEATER, GAIN, STOP_S };                /* the room's reals */
enum { NEVER, AT_SETUP, AT_ENTERING, AT_LEAVING };    /* when it loads its defaults, which its token says */
enum { ARRAY = 8, COLUMNS = 7, SLOTS = 10 }; /* the echo copies 0 to 1, and the array to ARRAY + 1 */

typedef struct {
    double time, real[SLOTS], array[2][32];
    long long integer[SLOTS];
    char text[SLOTS][64];
    size_t length[SLOTS];
    int resting, ended;
} State;

typedef struct {
    State s;
    double forgotten_before; /* the importer has promised to set no earlier state */
    double stop;
    int resets, system, mode, unread, event_mode, early_return;
    const fmi2CallbackFunctions *callbacks;
    fmi3LogMessageCallback log;
} Instance;

static int lonely_instances;

static int say(Instance *m, int status, const char *text) {
    if (m->log) m->log(NULL, status, "any", text);
    else m->callbacks->logger(NULL, "any", status, "any", "%s", text);
    return status;
}

#define NEED(condition) if (!(condition)) return say(m, ERROR, "against the standard: " #condition)
#define SELF Instance *m = instance

static void reach_phase(Instance *m, int phase) {
    if (m->system == ROOM && m->resets == phase) m->s.real[WARMTH] = m->s.real[HEATER] = 0, m->s.real[GAIN] = 1;
}

static void set_up(Instance *m, double start, int has_stop, double stop) {
    m->s.time = start;
    m->stop = has_stop ? stop : INFINITY;
}

static Instance *create(const char *token) {
    Instance *m = calloc(1, sizeof *m);
    m->system = atoi(token);
    if (m->system == LONELY_TANK && lonely_instances++) return free(m), NULL;
    double starts[] = {1, 2, 1, 0, 0, 0, 0, 0};
    m->s.real[0] = starts[m->system];
    m->s.integer[0] = m->system == STAIR;
    m->s.integer[COLUMNS] = 3;
    if (m->system == ROOM) m->s.real[GAIN] = 1, sscanf(token, "%*d %d", &m->resets);
    return m;
}

static int initialise(Instance *m) {
    NEED(m->mode == INITIALISING);
    m->mode = m->event_mode ? EVENT : STEP;
    reach_phase(m, AT_LEAVING);
    if (m->system == ROOM) m->s.real[STOP_S] = isinf(m->stop) ? -1 : m->stop;
    m->s.real[LEVEL] += m->s.real[START_LEVEL];
    m->s.real[DOUBLE_LEVEL] = 2 * m->s.real[LEVEL];
    return OK;
}

static int has_event(Instance *m) {
    State *s = &m->s;
    if (m->system == STAIR) return s->time > s->integer[0] - 1e-9;
    return m->system == BALL && s->real[0] <= 0 && s->real[1] < 0;
}

static void handle_event(Instance *m) {
    State *s = &m->s;
    if (m->system == STAIR) {
        s->ended = ++s->integer[0] == 10;
        return;
    }
    s->real[0] = DBL_MIN;
    s->real[1] *= -0.7;
    if (s->real[1] < 0.1) s->real[1] = 0, s->resting = 1;
}

static void euler(Instance *m, double h) {
    double *x = m->s.real, x0 = x[0], x1 = x[1];
    if (m->system == DAHLQUIST) x[0] += h * -x0;
    if (m->system == VAN_DER_POL) x[0] += h * x1, x[1] += h * ((1 - x0 * x0) * x1 - x0);
    if (m->system == BALL && !m->s.resting) x[0] += h * x1, x[1] += h * -9.81;
}

static int step_tank(Instance *m, double end, int *early) {
    State *s = &m->s;
    switch (end > s->real[MISHAP_S] ? s->integer[0] : NONE) {
    case CRASH: *(volatile int *)NULL = 0;
    case EXIT: exit(7);
    case DISCARD_STEP: return say(m, DISCARD, "too stiff");
    case FAIL: m->mode = OVER; return say(m, ERROR, "the tank has burst");
    case FAIL_FATALLY: m->mode = -1; return say(m, FATAL, "all is lost");
    case END: end = s->real[MISHAP_S], s->ended = *early = 1; break;
    case WARN: say(m, WARNING, "100% full"); break;
    case STALL: *early = 1; return OK;
    }
    s->real[LEVEL] += (end - s->time) * (s->real[INFLOW] - s->real[LEAK] * s->real[LEVEL]);
    s->real[DOUBLE_LEVEL] = 2 * s->real[LEVEL];
    s->time = end;
    return OK;
}

static int step(Instance *m, double from, double size, int no_way_back, int *event, int *early) {
    State *s = &m->s;
    if (no_way_back) m->forgotten_before = from;
    NEED(m->mode == STEP && !s->ended && size > 0 && fabs(from - s->time) < 1e-8);
    NEED(from + size <= m->stop);
    m->unread = 0;
    if (m->system == TANK || m->system == LONELY_TANK) return step_tank(m, from + size, early);
    if (m->system == ROOM) {
        s->real[WARMTH] += size * (s->real[GAIN] + s->real[HEATER]);
    } else if (m->system == ECHO) {
        s->real[1] = s->real[0], s->integer[1] = s->integer[0], s->length[1] = s->length[0];
        memcpy(s->text[1], s->text[0], sizeof s->text[0]);
        memcpy(s->array[1], s->array[0], sizeof s->array[0]);
    } else {
        double solver_steps[] = {0.1, 0.01, 0.001, 0.2}, h = solver_steps[m->system];
        for (long n = floor(from / h + 1e-6) + 1; n * h < from + size + 1e-9 && !s->ended; n++) {
            euler(m, h);
            s->time = n * h;
            if (!has_event(m)) continue;
            if (m->event_mode) *event = 1;
            else handle_event(m);
            if (m->early_return && m->system == BALL) return *early = 1, OK;
        }
    }
    s->time = from + size;
    return OK;
}

static int may_set(Instance *m, unsigned reference, int is_real) {
    int is_tank = m->system == TANK || m->system == LONELY_TANK;
    NEED(m->mode != OVER && (reference == COLUMNS) == (m->mode == CONFIGURING));
    NEED(m->mode < EVENT || (is_tank ? is_real && (reference == INFLOW || reference == LEAK) : m->system == ECHO));
    NEED(!(m->mode == STEP && m->event_mode && !is_real));
    m->unread = m->mode == STEP;
    return OK;
}

static int may_get(Instance *m) {
    NEED(m->mode >= INITIALISING && !m->unread);
    return OK;
}

#define ACCESSORS(get, set, type, store, is_real, ...)                                                   \
    get(void *instance, const unsigned references[], size_t n, type values[] __VA_ARGS__) {              \
        SELF;                                                                                            \
        for (size_t i = 0; i < n; i++) {                                                                 \
            if (references[i] < ARRAY) *values++ = m->s.store[references[i]];                            \
            else for (int k = 0; k < 2 * m->s.integer[COLUMNS]; k++) *values++ = m->s.array[references[i] - ARRAY][k]; \
        }                                                                                                \
        return may_get(m);                                                                               \
    }                                                                                                    \
    set(void *instance, const unsigned references[], size_t n, const type values[] __VA_ARGS__) {        \
        SELF;                                                                                            \
        for (size_t i = 0; i < n; i++) {                                                                 \
            if (may_set(m, references[i], is_real)) return ERROR;                                        \
            if (references[i] < ARRAY) m->s.store[references[i]] = *values++;                            \
            else for (int k = 0; k < 2 * m->s.integer[COLUMNS]; k++) m->s.array[0][k] = *values++;       \
        }                                                                                                \
        return OK;                                                                                       \
    }
#define FMI2(T, store, is_real) ACCESSORS(fmi2Status fmi2Get##T, fmi2Status fmi2Set##T, fmi2##T, store, is_real, )
#define FMI3(T, store, is_real) \
    ACCESSORS(fmi3Status fmi3Get##T, fmi3Status fmi3Set##T, fmi3##T, store, is_real, , size_t count)
FMI2(Real, real, 1) FMI2(Integer, integer, 0) FMI2(Boolean, integer, 0)
FMI3(Float64, real, 1) FMI3(Float32, real, 1) FMI3(Boolean, integer, 0)
FMI3(Int8, integer, 0) FMI3(Int16, integer, 0) FMI3(Int32, integer, 0) FMI3(Int64, integer, 0)
FMI3(UInt8, integer, 0) FMI3(UInt16, integer, 0) FMI3(UInt32, integer, 0) FMI3(UInt64, integer, 0)

static int put_text(Instance *m, unsigned reference, const void *text, size_t length) {
    NEED(length < sizeof m->s.text[0]);
    memcpy(m->s.text[reference], text, m->s.length[reference] = length);
    m->s.text[reference][length] = 0;
    return may_set(m, reference, 0);
}

#define ALIKE(v, State_, Deserialize, ...)                                                               \
    fmi##v##Status fmi##v##GetString(void *instance, const unsigned r[], size_t n, fmi##v##String values[] __VA_ARGS__) { \
        SELF; values[0] = m->s.text[r[0]]; return may_get(m); }                                          \
    fmi##v##Status fmi##v##SetString(void *instance, const unsigned r[], size_t n, const fmi##v##String values[] __VA_ARGS__) { \
        return put_text(instance, r[0], values[0], strlen(values[0])); }                                 \
    fmi##v##Status fmi##v##ExitInitializationMode(void *instance) { return initialise(instance); }       \
    fmi##v##Status fmi##v##Terminate(void *instance) {                                                   \
        SELF; NEED(m->mode == STEP || m->mode == EVENT); m->mode = OVER; return OK; }                    \
    void fmi##v##FreeInstance(void *instance) {                                                          \
        SELF; if (m->mode < 0) abort(); lonely_instances -= m->system == LONELY_TANK; free(m); }         \
    fmi##v##Status fmi##v##Get##State_(void *instance, void **state) {                                   \
        *state = memcpy(malloc(sizeof(State)), instance, sizeof(State)); return OK; }                    \
    fmi##v##Status fmi##v##Set##State_(void *instance, void *state) {                                    \
        { SELF; NEED(((State *)state)->time > m->forgotten_before - 1e-8); }                             \
        SELF; m->s = *(State *)state; m->mode = STEP; return OK; }                                       \
    fmi##v##Status fmi##v##Free##State_(void *instance, void **state) { free(*state); return OK; }       \
    fmi##v##Status fmi##v##Serialized##State_##Size(void *instance, void *state, size_t *size) {         \
        *size = sizeof(State); return OK; }                                                              \
    fmi##v##Status fmi##v##Serialize##State_(void *instance, void *state, fmi##v##Byte bytes[], size_t size) { \
        memcpy(bytes, state, size); return OK; }                                                         \
    fmi##v##Status fmi##v##Deserialize##State_(void *instance, const fmi##v##Byte bytes[], size_t size, void **state) { \
        *state = memcpy(malloc(size), bytes, size); return OK; }
ALIKE(2, FMUstate, DeSerialize, )
ALIKE(3, FMUState, Deserialize, , size_t count)

/* FMI 2 alone */

void *fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String token, fmi2String resources,
                      const fmi2CallbackFunctions *callbacks, fmi2Boolean visible, fmi2Boolean logging) {
    Instance *m = create(token);
    if (m) m->callbacks = callbacks;
    return m;
}
fmi2Status fmi2SetupExperiment(void *instance, int has_tolerance, double tolerance, double start, int has_stop, double stop) {
    SELF; NEED(m->mode == NEW); set_up(m, start, has_stop, stop); reach_phase(m, AT_SETUP); return OK;
}
fmi2Status fmi2EnterInitializationMode(void *instance) {
    SELF; NEED(m->mode == NEW); m->mode = INITIALISING; reach_phase(m, AT_ENTERING); return OK;
}
fmi2Status fmi2DoStep(void *instance, double from, double size, int no_way_back) {
    SELF;
    int event, early, status = step(m, from, size, no_way_back, &event, &early);
    return m->s.ended ? DISCARD : status;
}
fmi2Status fmi2GetBooleanStatus(void *instance, const fmi2StatusKind kind, int *value) { SELF; *value = m->s.ended; return OK; }
fmi2Status fmi2GetRealStatus(void *instance, const fmi2StatusKind kind, double *value) { SELF; *value = m->s.time; return OK; }

/* FMI 3 alone */

void *fmi3InstantiateCoSimulation(fmi3String name, fmi3String token, fmi3String resources, bool visible, bool logging,
                                  bool event_mode, bool early_return, const unsigned required[], size_t n,
                                  void *environment, fmi3LogMessageCallback log, fmi3IntermediateUpdateCallback update) {
    Instance *m = create(token);
    if (m) m->log = log, m->event_mode = event_mode, m->early_return = early_return;
    return m;
}
fmi3Status fmi3EnterConfigurationMode(void *instance) { SELF; NEED(m->mode == NEW); m->mode = CONFIGURING; return OK; }
fmi3Status fmi3ExitConfigurationMode(void *instance) { SELF; NEED(m->mode == CONFIGURING); m->mode = NEW; return OK; }
fmi3Status fmi3EnterInitializationMode(void *instance, bool has_tolerance, double tolerance, double start, bool has_stop, double stop) {
    SELF; NEED(m->mode == NEW); m->mode = INITIALISING; set_up(m, start, has_stop, stop);
    reach_phase(m, AT_ENTERING);
    return OK;
}
fmi3Status fmi3EnterEventMode(void *instance) { SELF; NEED(m->mode == STEP && m->event_mode); m->mode = EVENT; return OK; }
fmi3Status fmi3EnterStepMode(void *instance) { SELF; NEED(m->mode == EVENT); m->mode = STEP; return OK; }
fmi3Status fmi3UpdateDiscreteStates(void *instance, bool *again, bool *ended, bool *nominals, bool *values, bool *has_next, double *next) {
    SELF;
    NEED(m->mode == EVENT);
    if ((*again = has_event(m))) handle_event(m);
    *ended = m->s.ended, *has_next = m->system == STAIR, *next = m->s.integer[0];
    return OK;
}
fmi3Status fmi3DoStep(void *instance, double from, double size, bool no_way_back, bool *has_event, bool *ended, bool *is_early, double *reached) {
    SELF;
    int event = 0, early = 0, status = step(m, from, size, no_way_back, &event, &early);
    *has_event = event, *ended = m->s.ended, *is_early = early, *reached = m->s.time;
    return status;
}
fmi3Status fmi3GetBinary(void *instance, const unsigned r[], size_t n, size_t sizes[], fmi3Binary values[], size_t count) {
    SELF; values[0] = (fmi3Binary)m->s.text[r[0]], sizes[0] = m->s.length[r[0]]; return may_get(m);
}
fmi3Status fmi3SetBinary(void *instance, const unsigned r[], size_t n, const size_t sizes[], const fmi3Binary values[], size_t count) {
    return put_text(instance, r[0], values[0], sizes[0]);
}
