/* The JavaScript of host/, which embed.cmake builds in. It ends inside the call of `boot`, just before the
 * last argument. */
#pragma once

extern const char SKILL_SCRIPT[];
