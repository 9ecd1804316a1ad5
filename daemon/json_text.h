/* SPDX-License-Identifier: MIT */
/* Shorthands for json-c. */
#ifndef BYSYSCALL_JSON_TEXT_H
#define BYSYSCALL_JSON_TEXT_H

#include <json.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "messages.h"

static inline json_object *json_add(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

static inline json_object *json_append_object(json_object *array)
{
	json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

/* Valid UTF-8 that is safe on a terminal, whatever the bytes were. */
static inline json_object *json_text(const char *bytes)
{
	char copy[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", bytes);
	return json_object_new_string(make_printable(copy));
}

static inline const char *json_string(json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

static inline bool json_is(json_object *object, const char *key)
{
	return json_object_get_boolean(json_object_object_get(object, key));
}

static inline double json_number(json_object *object, const char *key)
{
	return json_object_get_double(json_object_object_get(object, key));
}

/* The names of the bits that are set. */
static inline json_object *json_names(const char *const *names, unsigned int mask)
{
	json_object *array = json_object_new_array();

	for (int bit = 0; names[bit]; bit++)
		if (mask & 1U << bit)
			json_object_array_add(array, json_object_new_string(names[bit]));
	return array;
}

/* NULL past the end. */
static inline json_object *json_item(json_object *object, const char *key, size_t index)
{
	json_object *array = json_object_object_get(object, key);

	return array ? json_object_array_get_idx(array, index) : NULL;
}

/* For json_object_array_sort(), which gives pointers to the items. */
static inline int json_compare_descending(const void *a, const void *b, const char *key)
{
	double first = json_number(*(json_object *const *)a, key);
	double second = json_number(*(json_object *const *)b, key);

	return (first < second) - (first > second);
}

static inline void json_print(FILE *out, json_object *object)
{
	const int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
			  JSON_C_TO_STRING_NOSLASHESCAPE | JSON_C_TO_STRING_NOZERO;

	json_c_set_serialization_double_format("%.15f", JSON_C_OPTION_GLOBAL);
	fprintf(out, "%s\n", json_object_to_json_string_ext(object, style));
}

#endif
