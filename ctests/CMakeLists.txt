# One line an area. cmake/Tests.cmake says what becomes of the files in each.
tenon_add_area(sim)
tenon_add_area(vendors)
tenon_add_area(json)
