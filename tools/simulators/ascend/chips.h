/* The chips that the Ascend simulator can be, as values of its option `version`. */
#ifndef TENON_SIM_ASCEND_CHIPS_H
#define TENON_SIM_ASCEND_CHIPS_H

enum {
  /* The first Atlas training card: no capture, 32-bit fill, or 2D copy within the device. */
  CHIP_910A = 1,
  /* Atlas A2, the default. */
  CHIP_910B = 2,
  /* Here its kernel images have parameter tables, and lay arguments out as C would. */
  CHIP_950 = 3,
  /* An inference card before CANN 9.0. It has no capture or 2D copy, does not know its memory's
   * size, and reports success for a 32-bit fill that it does not make. */
  CHIP_310P = 4,
};

#endif
