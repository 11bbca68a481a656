// A header that the toy SDK uses but does not own.
typedef struct { char bytes[16]; } other_uuid_t;
typedef enum { OTHER_THING } other_enum_t;
int other_function(void);
