! hwtap for Fortran 2008: reads and regions. hwtap.h says what each call means.
! Trailing blanks are no part of a name.
module hwtap
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: hwtap_reader, hwtap_metric, hwtap_value
  public :: hwtap_open, hwtap_close, hwtap_refresh, hwtap_find, hwtap_read, hwtap_last_error
  public :: hwtap_region_begin, hwtap_region_end

  ! Errors are negative.
  integer, parameter, public :: HWTAP_OK = 0, HWTAP_SATURATED = 1, HWTAP_STALE = 2, HWTAP_UNAVAILABLE = 3, &
                                HWTAP_RESTARTED = 4

  type :: hwtap_reader
    type(c_ptr), private :: handle = c_null_ptr
  end type

  type :: hwtap_metric
    integer(c_int32_t), private :: handle = 0
  end type

  type, bind(c) :: hwtap_value
    real(c_double) :: value
    integer(c_int64_t) :: raw, time_ns, sequence
  end type

  interface
    integer(c_int) function c_open(segment, reader) bind(c, name='hwtap_open')
      import
      type(c_ptr), value :: segment
      type(c_ptr), intent(out) :: reader
    end function

    subroutine c_close(reader) bind(c, name='hwtap_close')
      import
      type(c_ptr), value :: reader
    end subroutine

    integer(c_int) function c_refresh(reader) bind(c, name='hwtap_refresh')
      import
      type(c_ptr), value :: reader
    end function

    integer(c_int) function c_find(reader, pattern, metric) bind(c, name='hwtap_find')
      import
      type(c_ptr), value :: reader
      character(kind=c_char), intent(in) :: pattern(*)
      integer(c_int32_t), intent(out) :: metric
    end function

    integer(c_int) function c_read(reader, metric, latest) bind(c, name='hwtap_read')
      import
      type(c_ptr), value :: reader
      integer(c_int32_t), value :: metric
      type(hwtap_value), intent(out) :: latest
    end function

    integer(c_int) function c_region_begin(name) bind(c, name='hwtap_region_begin')
      import
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_region_end() bind(c, name='hwtap_region_end')
      import
    end function

    type(c_ptr) function c_last_error() bind(c, name='hwtap_last_error')
      import
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  integer function hwtap_open(reader, segment) result(status)
    type(hwtap_reader), intent(out) :: reader
    character(*), intent(in), optional :: segment
    character(kind=c_char), allocatable, target :: name(:)

    if (present(segment)) then
      name = transfer(trim(segment)//c_null_char, c_null_char, len_trim(segment) + 1)
      status = c_open(c_loc(name), reader%handle)
    else
      status = c_open(c_null_ptr, reader%handle)
    end if
  end function

  subroutine hwtap_close(reader)
    type(hwtap_reader), intent(inout) :: reader

    call c_close(reader%handle)
    reader%handle = c_null_ptr
  end subroutine

  integer function hwtap_refresh(reader) result(status)
    type(hwtap_reader), intent(in) :: reader

    status = c_refresh(reader%handle)
  end function

  integer function hwtap_find(reader, pattern, metric) result(status)
    type(hwtap_reader), intent(in) :: reader
    character(*), intent(in) :: pattern
    type(hwtap_metric), intent(out) :: metric

    status = c_find(reader%handle, trim(pattern)//c_null_char, metric%handle)
  end function

  integer function hwtap_read(reader, metric, latest) result(status)
    type(hwtap_reader), intent(in) :: reader
    type(hwtap_metric), intent(in) :: metric
    type(hwtap_value), intent(out) :: latest

    status = c_read(reader%handle, metric%handle, latest)
  end function

  function hwtap_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: text(:)

    call c_f_pointer(c_last_error(), text, [c_strlen(c_last_error())])
    allocate (character(size(text)) :: message)
    message = transfer(text, message)
  end function

  subroutine hwtap_region_begin(name, status)
    character(*), intent(in) :: name
    integer, intent(out), optional :: status
    ! On the stack, since joining strings allocates. One more than the longest name, so that a longer one is refused.
    character(257, kind=c_char) :: text
    integer :: length, outcome

    length = min(len_trim(name), len(text) - 1)
    text(:length) = name(:length)
    text(length + 1:length + 1) = c_null_char
    outcome = c_region_begin(text)
    if (present(status)) status = outcome
  end subroutine

  subroutine hwtap_region_end(status)
    integer, intent(out), optional :: status
    integer :: outcome

    outcome = c_region_end()
    if (present(status)) status = outcome
  end subroutine

end module
