//go:build cupti && linux && cgo

// Short records, which CUPTI calls user-defined: it fills in only the members that
// the decoder reads. They are widened here, so the spool has one layout of each kind.
//
// A process never goes back to whole records. CUPTI would still hand every later
// client's buffers to us, and NVIDIA lists faults that follow switching off.

#include "activity.h"

uint32_t gpuprof_cupti_enable_short(void *subscriber, uint32_t kind, const struct short_form *form) {
	int ids[SHORT_FIELDS];
	for (int i = 0; i < form->count; i++)
		ids[i] = form->fields[i].id;
	struct {
		size_t size, selection_size, count;
		int *ids;
	} config = {sizeof config, sizeof config - sizeof config.size, form->count, ids};
	_Static_assert(offsetof(typeof(config), ids) == OFFSET_CUpti_ActivityConfig_fieldSelection_pFieldIds,
	               "CUPTI's layout");
	return c->cuptiActivityEnable_v2(subscriber, kind, &config);
}

// CUPTI says with each buffer where the members are: its header is wrong about their sizes.
uint32_t gpuprof_cupti_widen(uint8_t whole[static WHOLE_MAX], uint32_t kind, const struct short_form *form,
                             const uint8_t *record, uint32_t size, const void *info) {
	const void *const *layouts = FIELD(void *, info, CUpti_BufferCallbackCompleteInfo_ppRecordLayouts);
	const void *layout =
	    layouts && kind < FIELD(size_t, info, CUpti_BufferCallbackCompleteInfo_numRecordLayouts) ? layouts[kind] : NULL;
	if (!layout || FIELD(size_t, layout, CUpti_ActivityRecordLayout_numFields) != form->count)
		return 0;
	memset(whole, 0, form->size);
	const char *entry = FIELD(char *, layout, CUpti_ActivityRecordLayout_pEntries);
	for (int i = 0; i < form->count; i++, entry += SIZEOF_CUpti_ActivityFieldLayoutEntry) {
		size_t offset = FIELD(size_t, entry, CUpti_ActivityFieldLayoutEntry_offset);
		size_t width = FIELD(size_t, entry, CUpti_ActivityFieldLayoutEntry_size);
		if (FIELD(int, entry, CUpti_ActivityFieldLayoutEntry_fieldId) != form->fields[i].id || offset + width > size)
			return 0;
		memcpy(whole + form->fields[i].offset, record + offset,
		       width < form->fields[i].size ? width : form->fields[i].size);
	}
	return form->size;
}
