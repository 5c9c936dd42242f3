#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "model/buckets.h"
#include "prediction/evidence.h"

/* The code of a cell that has no token. */
#define MISSING 0

#define FOLD_MULTIPLIER 40503
#define FOLD_MODULUS 65521

static inline void
read_cell(const RowModel *model, RowCells *cells, int column, CellReading *readings)
{
    CellReading *reading = &readings[column];

    if (reading->is_read)
        return;
    reading->is_read = true;
    if (model->columns[column]->buckets)
        reading->position = row_cells_position(cells, column);
    else
        reading->tokens = row_cells_tokens(cells, column);
}

static int64
token_code(Predictor *predictor, const Term *term, Bytes token)
{
    int32 code = predictor_code(predictor, term->column, token);

    if (code >= term->size)
        column_report_damage(predictor->target, "It has a code that is out of range.");
    return code;
}

/* Of several tokens, that of the first. */
static int64
term_code(Predictor *predictor, const Term *term, const CellReading *cell)
{
    double position = cell->position;

    if (!predictor->model->columns[term->column]->buckets)
        return cell->tokens.count > 0 ? token_code(predictor, term, cell->tokens.words[0])
                                      : MISSING;
    if (isnan(position))
        return MISSING;
    if (term->period > 0)
    {
        position = fmod(position, term->period);
        position += position < 0 ? term->period : 0;
    }
    return bounds_passed(term->cuts.values, term->cuts.count, position) + 1;
}

static int64
source_code(const Definition *definition, const Source *source, const int64 *term_codes)
{
    int64 code = 0;

    for (int i = 0; i < source->term_count; i++)
    {
        if (term_codes[source->terms[i]] == NO_CODE)
            return NO_CODE;
        code = code * definition->terms[source->terms[i]].size + term_codes[source->terms[i]];
    }
    return code;
}

static inline void
add_witness(Evidence *evidence, Predictor *predictor, int number, int64 code, double weight)
{
    const Source *source = &predictor->definition->sources[number];
    Tally *tally = code == NO_CODE ? NULL : predictor_tally(predictor, number, code);

    __builtin_prefetch(tally);
    if (code != NO_CODE && source->term_count == 1)
    {
        uint32 mixed = (uint64) (code + number + 1) * FOLD_MULTIPLIER % FOLD_MODULUS;

        evidence->fold = (evidence->fold + mixed * mixed % FOLD_MODULUS) % FOLDS;
    }
    if (tally == NULL)
        evidence->is_whole = false;
    else
        evidence->witnesses[evidence->count++] = (Witness){source, tally, weight};
}

static Words
words_of(const Definition *definition, const Evidence *evidence, int source)
{
    return evidence->cells[definition->terms[definition->sources[source].terms[0]].column].tokens;
}

Evidence
evidence_read(Predictor *predictor, RowCells *cells, Datum row)
{
    const Definition *definition = predictor->definition;
    const RowModel *model = predictor->model;
    Evidence evidence = {.cells = palloc0_array(CellReading, model->column_count),
                         .is_whole = true};
    int64 *term_codes = palloc_array(int64, definition->term_count + definition->source_count);
    int64 *source_codes = term_codes + definition->term_count;
    Size most = 0;

    row_cells_begin(cells, row);
    read_cell(model, cells, definition->target_place, evidence.cells);
    for (int i = 0; i < definition->term_count; i++)
        read_cell(model, cells, definition->terms[i].column, evidence.cells);
    for (int i = 0; i < definition->slope_count; i++)
        read_cell(model, cells, definition->slopes[i].column, evidence.cells);
    for (int i = 0; i < definition->source_count; i++)
        most += Max(words_of(definition, &evidence, i).count, 1);
    evidence.witnesses = palloc_array(Witness, most);

    predictor_begin_row(predictor);
    for (int i = 0; i < definition->term_count; i++)
        term_codes[i] = term_code(predictor, &definition->terms[i],
                                  &evidence.cells[definition->terms[i].column]);
    for (int i = 0; i < definition->source_count; i++)
    {
        source_codes[i] = source_code(definition, &definition->sources[i], term_codes);
        predictor_prefetch(predictor, i, source_codes[i]);
    }
    for (int i = 0; i < definition->source_count; i++)
    {
        const Source *source = &definition->sources[i];
        Words words = words_of(definition, &evidence, i);
        double weight = words.count > 1 ? 1 / sqrt(words.count) : 1;

        add_witness(&evidence, predictor, i, source_codes[i], weight);
        for (int j = 1; j < words.count; j++)
        {
            CHECK_FOR_INTERRUPTS();
            add_witness(&evidence, predictor, i,
                        token_code(predictor, &definition->terms[source->terms[0]], words.words[j]),
                        weight);
        }
    }
    return evidence;
}
