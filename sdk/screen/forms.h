/* The known forms of credentials and personal data, as expressions for finder_of_form. docs/matching.md lists
 * them for users. */
#pragma once

#include "journal/base/buf.h"

/* Apart, so that a key which runs into a token or a block does not hide it. */
extern const char FORM_KEYS[], FORM_JWT[], FORM_PRIVATE_KEY[];
extern const char FORM_SSN[];
extern const char FORM_CONTACT[], FORM_CARD[];

bool form_card_adds_up(slice number); /* Luhn's check digit */
