/* SPDX-License-Identifier: MIT */
/*
 * One thread's open spans. Each stretch between two events is the self time of the span on top.
 *
 * Spans do not always nest: longjmp leaves frames behind, coroutines swap them, and regions may
 * overlap. A frame that seems left behind is parked. It counts as unfinished, unless its end does
 * turn up.
 */
#ifndef PROFILE_STACK_H
#define PROFILE_STACK_H

#include "profile/instances.h"

/* Deeper spans are counted as unfinished, and their time goes to the deepest one kept. */
#define STACK_DEPTH_MAX 1000000

/* How things stood when a frame was jumped out of or parked, to settle accounts later. */
struct mark {
	struct span *top; /* what took the self time from then on */
	struct {
		uint64_t thread_total, top_self, own_total;
	} columns[];
};

struct frame {
	struct span *span;
	struct call_node *node; /* if the profile keeps calls */
	struct mark *mark;
	uint64_t identity; /* the reader's own name for the subject, for a quick match */
	uint64_t call_site;
	struct code_place caller;
	uint64_t began_at; /* by the thread's total, which leaves the tracer out */
	uint64_t real_start, tag;
	unsigned int flags; /* of enum instance_flag */
	guint log_start; /* where its own or the nearest region's entries start, plus 1; or 0 */
	uint64_t serial;
	uint32_t parked_with;
	uint16_t stack_tag;
	bool outermost; /* of its row, so that recursion counts once in the total */
	uint64_t base[]; /* the thread's totals, up to which this frame has been charged */
};

struct span_stack {
	struct profile *profile;
	struct profile_thread *thread;
	struct span *unattributed;
	struct span *top_span;
	struct call_node *top_node, *outside_node;
	GArray *frames, *parked;
	size_t frame_size;
	uint64_t too_deep;
	uint32_t parkings;

	uint64_t serial; /* counts gaps */
	uint64_t gap_serials[COLUMNS_MAX];
	uint64_t silent; /* columns that have had no value yet */
	uint64_t now;
	struct cost_log log;
	guint log_start; /* the top frame's */
	struct instance *instance; /* scratch */
};

/* For a view that needs more than sums. span may be NULL. */
struct observer {
	void (*stretch)(struct observer *self, const struct span_stack *stack, uint64_t from);
	void (*span)(struct observer *self, const struct span_stack *stack,
		     const struct frame *frame, bool finished);
};

void stack_init(struct span_stack *stack, struct profile *profile, struct profile_thread *thread,
		const void *group);
/* Leaves the open spans unfinished. */
void stack_abandon(struct span_stack *stack);
/* Lets another thread be replayed. Only charges and the two calls below may follow. */
void stack_set_aside(struct span_stack *stack);
void stack_leave_unfinished(struct span_stack *stack);
void stack_finish(struct span_stack *stack);

INLINE void stack_charge(struct span_stack *stack, unsigned int column, uint64_t amount)
{
	stack->thread->totals[column] += amount;
	stack->top_span->tallies[column].self += amount;
	if (stack->top_node)
		stack->top_node->self[column] += amount;
}

/* The stretch that is being charged was not measured in this column. */
void stack_gap(struct span_stack *stack, unsigned int column);
/* A silent column's first value: it is spread over the thread's life so far. */
void stack_first_value(struct span_stack *stack, unsigned int column, uint64_t value,
		       uint64_t stretch);

INLINE struct frame *stack_frame(const struct span_stack *stack, const GArray *frames, size_t index)
{
	return (struct frame *)(void *)(frames->data + index * stack->frame_size);
}

INLINE struct frame *stack_top(const struct span_stack *stack)
{
	return stack->frames->len ? stack_frame(stack, stack->frames, stack->frames->len - 1)
				  : NULL;
}

/* After a stretch's amounts have been charged. */
INLINE void stack_advance(struct span_stack *stack, uint64_t now)
{
	struct observer *observer = stack->profile->observer;
	uint64_t from = stack->now;

	stack->now = now;
	if (stack->log_start)
		cost_log_add(&stack->log, stack->profile, stack->thread, stack->log_start - 1,
			     stack->top_span, &stack_top(stack)->caller);
	if (unlikely(observer))
		observer->stretch(observer, stack, from);
}

/* COLUMN_BITs of what was not measured all through the frame. */
uint64_t frame_gaps(const struct span_stack *stack, const struct frame *frame);

/* Labels the innermost region; or for the last piece of some work, the one with its tag. */
void stack_label(struct span_stack *stack, uint64_t tag, unsigned int flags);

/* Parks the frames that a new one at this depth of the machine stack shows to be gone. */
void stack_unwind_to(struct span_stack *stack, uint16_t stack_tag, uint64_t call_site,
		     uint64_t identity);
/* The thread is about to longjmp. Which frames it leaves shows only later. */
void stack_note_jump(struct span_stack *stack);
/* Returns the frame for the caller to complete, or NULL if the stack is too deep. */
struct frame *stack_push(struct span_stack *stack, struct span *span);
void stack_pop(struct span_stack *stack);
/* Ends the innermost span of the subject, if it has one. */
void stack_end(struct span_stack *stack, struct subject *subject);

#endif
